"""Holds a profile against what a program measured of itself."""

import math

from support.pprof import Profile


def printed_seconds(output: str) -> dict[str, float]:
    """Reads lines of the form `NAME SECONDS`."""
    return {name: float(seconds)
            for name, seconds in (line.rsplit(None, 1) for line in output.splitlines())}


def assert_time(profile: Profile, measured_ns: int, true_seconds: float, stretches: int = 1,
                share: float = 0.05) -> None:
    """Allows `share` of the truth, or what sampling alone explains if that is more.

    A sample stands for the time since the last, so each end of each stretch of work is misplaced
    by up to one sample. The allowance is five standard deviations of that, and one sample more.
    """
    sampled = [row for row in profile.rows if row.values["samples"]]
    # A long sample is more likely to straddle an end, so the mean is weighted by length.
    sample_ns = (sum(row.values["cpu"] ** 2 / row.values["samples"] for row in sampled)
                 / sum(row.values["cpu"] for row in sampled))
    noise_ns = sample_ns * (1 + 5 * math.sqrt(2 * stretches / 12))
    true_ns = true_seconds * 1e9
    assert abs(measured_ns - true_ns) <= max(share * true_ns, noise_ns), (measured_ns, true_ns)
