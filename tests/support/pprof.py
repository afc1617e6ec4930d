"""Reads a pprof file with Google's protobuf runtime and pprof's own schema, not with our code."""

import functools
import gzip
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Union

from google.protobuf import descriptor_pb2, message_factory

SCHEMA_FOLDER = "/usr/share/gocode/src/github.com/google/pprof/proto"


@dataclass(frozen=True)
class Frame:
    name: str
    file: str
    line: int
    module: str
    inlined: bool


@dataclass
class Row:
    frames: list[Frame]  # leaf first
    values: dict[str, int]
    labels: dict[str, Union[str, int]]

    @property
    def names(self) -> list[str]:
        return [frame.name for frame in self.frames]


@dataclass
class Profile:
    types: list[str]
    default_type: str
    rows: list[Row]
    notes: dict[str, str]  # the comments stacklark.KEY=VALUE, by KEY; the last of a key wins
    comments: list[str]
    message: Any

    def total(self, kind: str = "cpu", where: Callable[[Row], bool] = lambda row: True) -> int:
        return sum(row.values[kind] for row in self.rows if where(row))

    def under(self, function: str, kind: str = "cpu") -> int:
        """The total of the rows that have the function anywhere in their stack."""
        return self.total(kind, lambda row: function in row.names)

    def labelled(self, key: str, value: Union[str, int], kind: str = "cpu") -> int:
        return self.total(kind, lambda row: row.labels.get(key) == value)


@functools.cache
def message_class() -> Any:
    schema = subprocess.run(["protoc", f"-I{SCHEMA_FOLDER}", "-o/dev/stdout", "profile.proto"],
                            check=True, stdout=subprocess.PIPE).stdout
    files = descriptor_pb2.FileDescriptorSet.FromString(schema).file
    return message_factory.GetMessages(list(files))["perftools.profiles.Profile"]


def parse_profile(data: bytes) -> Profile:
    message = message_class().FromString(gzip.decompress(data))
    text = list(message.string_table)
    functions = {function.id: function for function in message.function}
    modules = {mapping.id: text[mapping.filename] for mapping in message.mapping}
    locations = {
        location.id: [
            Frame(text[functions[line.function_id].name],
                  text[functions[line.function_id].filename], line.line,
                  modules.get(location.mapping_id, ""), index + 1 < len(location.line))
            for index, line in enumerate(location.line)]
        for location in message.location}
    types = [text[kind.type] for kind in message.sample_type]
    rows = [Row([frame for location in sample.location_id for frame in locations[location]],
                dict(zip(types, sample.value)),
                {text[label.key]: text[label.str] if label.str else label.num
                 for label in sample.label})
            for sample in message.sample]
    comments = [text[comment] for comment in message.comment]
    notes = dict(comment.removeprefix("stacklark.").split("=", 1)
                 for comment in comments if comment.startswith("stacklark."))
    return Profile(types, text[message.default_sample_type], rows, notes, comments, message)


def read_profile(path: Path) -> Profile:
    return parse_profile(path.read_bytes())
