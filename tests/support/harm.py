"""What the tests of harmlessness share: the ways to record, and the check that it was sampled."""

import shutil
import time
from pathlib import Path
from typing import Callable

import pytest

from support.pprof import Profile, Row
from support.product import ROOT, compile_program

# Each program is recorded once with each of these sets of options.
OPTION_SETS: list[list[str]] = [[], ["--wall", "--alloc=4096", "--rate", "4000"]]

CLOCK_MONOTONIC_COARSE = 6
TICK_NS = round(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1e9)
SAMPLED_SHARE = 0.85

STRESS = ROOT / "tests" / "stress"

every_option_set = pytest.mark.parametrize("options", OPTION_SETS,
                                           ids=lambda options: " ".join(options) or "default")


def is_missed(row: Row) -> bool:
    return "[unsampled]" in row.names or "[lost]" in row.names


def assert_sampled(profile: Profile) -> None:
    """Most of the CPU time is in real samples, apart from the last ticks of each thread."""
    threads = {(row.labels.get("pid"), row.labels.get("tid")) for row in profile.rows}
    expected_ns = profile.total() - 2 * TICK_NS * len(threads)
    assert profile.total("samples") > 0
    assert profile.total(where=lambda row: not is_missed(row)) >= SAMPLED_SHARE * expected_ns


def install_stress_program(name: str, folder: Path, *flags: str, compiler: str = "") -> str:
    """Builds a stress program and its plug-in into the folder, and returns the command."""
    source, stem = f"stress/{name}", Path(name).stem
    flags = ("-D_GNU_SOURCE", *flags, "-lm")
    shutil.copy(compile_program(source, *flags, "-Wl,-rpath,$ORIGIN", compiler=compiler), folder)
    if "#ifdef PLUGIN" in (STRESS / name).read_text():
        shutil.copy(compile_program(source, *flags, "-DPLUGIN", "-shared", "-fPIC",
                                    compiler=compiler), folder / f"{stem}.so")
    return f"./{stem}"


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
