"""What the tests of harmlessness share: the ways to record, and the check that it was sampled."""

import os
import shutil
import time
from pathlib import Path
from typing import Sequence

import pytest

from support.pprof import Profile, Row
from support.product import ROOT, compile_program, record, run

# Each stress program runs once with each of these sets of options.
OPTION_SETS: list[list[str]] = [[]]
REPEATS = int(os.environ.get("STACKLARK_STRESS_REPEATS", "1"))

CLOCK_MONOTONIC_COARSE = 6
TICK_NS = round(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1e9)
SAMPLED_SHARE = 0.85

STRESS = ROOT / "tests" / "stress"
PROGRAMS = sorted(path.name for path in STRESS.glob("*.c*"))

# Much of their time goes where no tick can find it, so they need only have some samples.
PARTLY_SAMPLED = {
    "short_threads.c": "threads that end before their first tick",
    "spawn_mix.c": "processes that end before their first tick",
    "fork_storm.c": "processes that end before their first tick",
    "inherited_signals.c": "processes that end before their first tick",
    "fork_large.c": "system calls that last many ticks",
    "limits.c": "children with no room for a timer or a region",
    "sandboxes.c": "children that forbid sampling",
}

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
    # A tick that was kept waiting stands for all the time since, so the count matters too.
    assert profile.total("samples") * TICK_NS >= SAMPLED_SHARE * expected_ns * 0.75


def install_stress_program(name: str, folder: Path, *flags: str, compiler: str = "") -> str:
    """Builds a stress program and its plug-in into the folder, and returns the command."""
    source, stem = f"stress/{name}", Path(name).stem
    flags = ("-D_GNU_SOURCE", *flags)
    shutil.copy(compile_program(source, *flags, "-Wl,-rpath,$ORIGIN", compiler=compiler), folder)
    if "#ifdef PLUGIN" in (STRESS / name).read_text():
        shutil.copy(compile_program(source, *flags, "-DPLUGIN", "-shared", "-fPIC",
                                    compiler=compiler), folder / f"{stem}.so")
    return f"./{stem}"


def check_stress_program(name: str, folder: Path, options: Sequence[str]) -> None:
    command = install_stress_program(name, folder)
    for _ in range(REPEATS):
        recording = record(folder, command, options=options)
        assert (recording.status, recording.stdout) == (0, "ok\n"), recording.stderr
        assert "ld.so" not in recording.stderr
        if name in PARTLY_SAMPLED:
            assert recording.profile.total("samples") > 0
        else:
            assert_sampled(recording.profile)


def check_unprofiled(name: str, folder: Path) -> None:
    done = run(install_stress_program(name, folder), cwd=folder)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr
