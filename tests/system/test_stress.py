"""Every program in tests/stress/ behaves under `record` as it does alone, and is sampled."""

from pathlib import Path

import pytest

from support.harm import PROGRAMS, check_stress_program, every_option_set


@every_option_set
@pytest.mark.parametrize("name", PROGRAMS)
def test_unharmed_and_sampled(name: str, options: list[str], tmp_path: Path) -> None:
    check_stress_program(name, tmp_path, options)
