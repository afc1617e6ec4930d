"""Profiles whose truth is known, written with Google's protobuf runtime, and ways to read them."""

import gzip
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence, Union

from support.pprof import message_class
from support.product import STACKLARK, Word, output_of, run

MS = 1_000_000
CPU_TYPES = ("samples/count", "cpu/nanoseconds")
PLAIN = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "NO_COLOR")}


@dataclass
class Sample:
    """`stack` runs from the root, joined by ";". "a>b" is b inlined in a, and "a@7" is line 7."""
    stack: str
    values: Sequence[int]
    labels: Mapping[str, Union[str, int]] = field(default_factory=dict)


def ticks(stack: str, count: int, **labels: Union[str, int]) -> Sample:
    """That many CPU samples of 1 ms."""
    return Sample(stack, [count, count * MS], labels)


def build_message(samples: Iterable[Sample], types: Sequence[str] = CPU_TYPES,
                  source: str = "/src/app.c", comments: Sequence[str] = ()) -> Any:
    message = message_class()(period=MS, duration_nanos=4000 * MS)
    strings = {"": 0}
    functions: dict[str, int] = {}
    locations: dict[str, int] = {}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    def function(name: str) -> int:
        if name not in functions:
            functions[name] = len(functions) + 1
            message.function.add(id=functions[name], name=text(name), filename=text(source))
        return functions[name]

    def location(frame: str) -> int:
        if frame not in locations:
            locations[frame] = len(locations) + 1
            added = message.location.add(id=locations[frame], mapping_id=1,
                                         address=0x1000 + len(locations))
            for name, _, line in (part.partition("@") for part in reversed(frame.split(">"))):
                added.line.add(function_id=function(name), line=int(line or 0))
        return locations[frame]

    for name, unit in (kind.split("/") for kind in types):
        message.sample_type.add(type=text(name), unit=text(unit))
    message.period_type.type, message.period_type.unit = text("cpu"), text("nanoseconds")
    message.mapping.add(id=1, memory_start=0x1000, memory_limit=0x90000,
                        filename=text("/bin/app"), has_functions=True)
    for sample in samples:
        frames = reversed(sample.stack.split(";")) if sample.stack else []
        row = message.sample.add(location_id=map(location, frames), value=sample.values)
        for key, value in sample.labels.items():
            if isinstance(value, str):
                row.label.add(key=text(key), str=text(value))
            else:
                row.label.add(key=text(key), num=value,
                              num_unit=text("nanoseconds" if key == "time" else ""))
    message.comment.extend(map(text, comments))
    message.string_table.extend(strings)
    return message


def save(path: Path, message: Any) -> Path:
    path.write_bytes(gzip.compress(message.SerializeToString()))
    return path


def write_profile(path: Path, samples: Iterable[Sample], **options: Any) -> Path:
    return save(path, build_message(samples, **options))


def write_shop(path: Path, **options: Any) -> Path:
    """1,000 ms in two threads over four seconds, with inlining and both kinds of recursion."""
    front: dict[str, Any] = {"thread": "front", "pid": 7, "tid": 7}
    back: dict[str, Any] = {"thread": "back", "pid": 7, "tid": 8, "tenant": "acme"}
    return write_profile(path, [
        ticks("main@2;parse@5>scan@9", 400, time=0, **front),
        ticks("main@2;parse@6", 100, time=1000 * MS, **front),
        ticks("main@3;eval@12;eval@12;apply@15;eval@13;alloc@18", 200, time=2000 * MS, **front),
        ticks("worker@21;alloc@18", 297, time=3000 * MS, **back),
        ticks("worker@22;rare@24", 3, time=3000 * MS, **back),
    ], **options)


def stacklark(*arguments: Word, **options: Any) -> str:
    options.setdefault("env", PLAIN)
    return output_of(STACKLARK, *arguments, **options)


def report_json(*arguments: Word, **options: Any) -> Any:
    return json.loads(stacklark("report", "--json", *arguments, **options))


def costs(*arguments: Word, **options: Any) -> dict[str, tuple[int, int]]:
    """The self and total cost of each function."""
    return {row["name"]: (row["self"], row["total"])
            for row in report_json(*arguments, **options)["functions"]}


def error_of(*arguments: Word, status: int = 1, **options: Any) -> str:
    """The message of a command that must fail with one line, and print nothing else."""
    done = run(STACKLARK, *arguments, **options)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert done.stderr.startswith("stacklark: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr
