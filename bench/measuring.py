"""Runs rivals in turn, and prints their medians, spread and ratios."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Union

Word = Union[str, Path]


class Unavailable(Exception):
    """A rival that this machine lacks, or does not allow."""


@dataclass
class Outcome:
    stdout: str
    cpu_seconds: float  # of the whole process tree, a profiler's own included
    ended: float  # time.time()
    peak_kib: int

    @property
    def figure(self) -> float:
        """The last line of output that is a number."""
        numbers = [line for line in self.stdout.splitlines() if line.replace(".", "", 1).isdigit()]
        return float(numbers[-1])


def execute(*command: Word, stdin: Word = os.devnull) -> Outcome:
    with open(stdin, "rb") as source, tempfile.TemporaryFile() as out, \
            tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(command, stdin=source, stdout=out, stderr=errors)
        except FileNotFoundError:
            raise Unavailable(f"{command[0]} is not installed") from None
        _, process.returncode, usage = os.wait4(process.pid, 0)
        ended = time.time()
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise Unavailable(" ".join(errors.read().decode(errors="replace").split())[:100])
        return Outcome(out.read().decode(errors="replace"), usage.ru_utime + usage.ru_stime, ended,
                       usage.ru_maxrss)


def compare(title: str, unit: str, rivals: Mapping[str, Callable[[], float]], rounds: int) -> None:
    """Ratios are to the first rival, round by round, so that the machine's drift cancels."""
    print(f"\n{title}\n  {'':34}{unit:>12}{'quartiles':>22}{'ratio':>9}{'quartiles':>18}",
          flush=True)
    figures: dict[str, list[float]] = {name: [] for name in rivals}
    excuses: dict[str, str] = {}
    for turn in range(rounds):
        for name in list(rivals)[::-1 if turn % 2 else 1]:
            try:
                if name not in excuses:
                    figures[name].append(rivals[name]())
            except Unavailable as reason:
                excuses[name] = str(reason)

    base = next(iter(figures.values()))
    for name, values in figures.items():
        if name in excuses:
            print(f"  {name:34}not measured: {excuses[name]}")
            continue
        low, median, high = statistics.quantiles(values, method="inclusive")
        line = f"  {name:34}{median:12.5g}{f'{low:.5g} to {high:.5g}':>22}"
        if values is not base and len(base) == rounds and all(base):
            low, median, high = statistics.quantiles(
                [value / reference for value, reference in zip(values, base)], method="inclusive")
            line += f"{median:8.3f}x{f'{low:.3f} to {high:.3f}':>18}"
        print(line, flush=True)
