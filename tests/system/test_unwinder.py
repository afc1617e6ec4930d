"""The unwinder is right at every instruction, on x86-64 and on aarch64 under emulation."""

import functools
from pathlib import Path
from typing import Callable, Sequence

import pytest

from support.arm import ARM_GCC, QEMU, SIGNED, from_x86
from support.product import ROOT, run

pytestmark = from_x86

PROGRAM = ROOT / "tests/programs/stepped"
SCENES = ["calls", "frames", "library", "signals", "coroutine", "clones", "generated", "stubs"]
NO_CFI = "-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer"
LEVELS = [f"{level} -f{keep}omit-frame-pointer" for level in ("-O0", "-O2") for keep in ("", "no-")]

Stepper = Callable[[str, Sequence[str]], None]


def build(folder: Path, *command: object) -> None:
    done = run(*map(str, command), cwd=folder)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module", name="step")
def stepper(tmp_path_factory: pytest.TempPathFactory) -> Stepper:
    @functools.cache
    def harness(linker: str) -> Path:
        folder = tmp_path_factory.mktemp("stepped")
        build(folder, linker, "-c", "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE",
              *([SIGNED] if linker == ARM_GCC else []), f"-I{ROOT}/src", f"-I{ROOT}/tests",
              PROGRAM / "main.c", *ROOT.glob("src/unwind/*.c"))
        return folder

    def step(compiler: str, scenes: Sequence[str]) -> None:
        linker, emulator = (ARM_GCC, QEMU) if "aarch64" in compiler else ("gcc", [])
        folder = harness(linker)
        build(folder, *compiler.split(), "-fPIE", "-c", PROGRAM / "work.c")
        build(folder, linker, "-Wl,-z,lazy", "-o", "stepped", *folder.glob("*.o"))
        done = run(*emulator, folder / "stepped", *scenes)
        assert done.returncode == 0, done.stderr
        tallies = [line.split() for line in done.stdout.splitlines()]
        assert [tally[0] for tally in tallies] == ["constructor", *scenes]
        for scene, steps, wrong, cut in tallies:
            assert int(steps) > 20, scene
            assert (wrong, cut) == ("0", "0"), f"{scene}\n{done.stderr}"

    return step


@pytest.mark.parametrize("flags", LEVELS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_x86_64(step: Stepper, compiler: str, flags: str) -> None:
    step(f"{compiler} {flags}", SCENES)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fomit-frame-pointer", f"-O2 {SIGNED}"])
def test_aarch64(step: Stepper, flags: str) -> None:
    step(f"{ARM_GCC} {flags}", SCENES)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", ARM_GCC])
def test_code_without_cfi(step: Stepper, compiler: str, level: str) -> None:
    """Leaves out the realigned frames, whose prologues hide one caller for a few instructions."""
    step(f"{compiler} {level} {NO_CFI}", [scene for scene in SCENES if scene != "frames"])
