"""CPython's own tests of signals and processes pass under `record`."""

import re
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

import pytest

from support.product import Recording, record, run

# They mostly sleep, so they run side by side, and the slowest in parts.
SUITES = {
    "signal-waits": ["test_signal", "-m", "PendingSignalsTests", "-m", "WakeupSignalTests"],
    "signal-rest": ["test_signal", "-i", "PendingSignalsTests", "-i", "WakeupSignalTests"],
    "os": ["test_os"],
    "posix": ["test_posix"],
    "subprocess": ["test_subprocess"],
}
RUNNER = ["/usr/bin/python3", "-m", "test", "-v"]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory: pytest.TempPathFactory
               ) -> Iterator[dict[str, "Future[Recording]"]]:
    with ThreadPoolExecutor(len(SUITES)) as pool:
        yield {name: pool.submit(record, tmp_path_factory.mktemp(name), *RUNNER, *arguments,
                                 timeout=500)
               for name, arguments in SUITES.items()}


def failures(output: str) -> set[str]:
    return set(re.findall(r"^(?:FAIL|ERROR): \w+ \((\S+)\)", output, re.MULTILINE))


@pytest.mark.parametrize("name", SUITES)
def test_suite(name: str, recordings: dict[str, "Future[Recording]"], tmp_path: Path) -> None:
    recording = recordings[name].result()
    assert re.search(r"^Ran [1-9]\d+ tests", recording.stdout, re.MULTILINE), recording.stdout
    assert recording.profile.total("samples") > 0
    assert recording.status == 0 or failures(recording.stdout), recording.stdout
    # Some fail on some machines, with no profiler.
    for test in failures(recording.stdout):
        alone = run(*RUNNER, SUITES[name][0], "-m", test, cwd=tmp_path)
        assert test in failures(alone.stdout), recording.stdout
