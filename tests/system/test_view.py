"""`stacklark view`: the command here, and the page in Chromium through tests/page/."""

import gzip
import os
import shutil
from pathlib import Path
from typing import Any, Union

import pytest

from support.pprof import message_class
from support.product import ROOT, STACKLARK, output_of, run

MS = 1_000_000
HEADLESS = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}


class Builder:
    """A profile of one second, with the types cpu and wall, made by Google's protobuf runtime."""

    def __init__(self) -> None:
        self.strings = {"": 0}
        self.locations: dict[str, int] = {}
        self.message = message_class()(duration_nanos=1000 * MS, period=MS)
        for name in "cpu", "wall":
            self.message.sample_type.add(type=self.text(name), unit=self.text("nanoseconds"))
        self.message.period_type.CopyFrom(self.message.sample_type[0])
        self.message.default_sample_type = self.text("cpu")
        self.message.mapping.add(id=1, filename=self.text("/opt/shop"))
        self.message.mapping.add(id=2, filename=self.text("[managed]"))

    def text(self, string: str) -> int:
        return self.strings.setdefault(string, len(self.strings))

    def location(self, frame: str) -> int:
        """In "outer+inner", inner is inlined. "script" is managed code."""
        if frame not in self.locations:
            self.locations[frame] = len(self.locations) + 1
            location = self.message.location.add(id=self.locations[frame],
                                                 mapping_id=2 if frame == "script" else 1)
            for name in reversed(frame.split("+")):
                function = self.message.function.add(id=len(self.message.function) + 1,
                                                     name=self.text(name),
                                                     filename=self.text("shop.c"))
                location.line.add(function_id=function.id)
        return self.locations[frame]

    def add(self, stack: str, ms: int, **labels: Union[str, int]) -> None:
        """`stack` is folded: its root comes first."""
        cpu_ms = 0 if labels.get("state") == "blocked" else ms
        sample = self.message.sample.add(location_id=map(self.location, stack.split(";")[::-1]),
                                         value=[cpu_ms * MS, ms * MS])
        for key, value in labels.items():
            if isinstance(value, str):
                sample.label.add(key=self.text(key), str=self.text(value))
            else:
                unit = self.text("nanoseconds" if key == "time" else "")
                sample.label.add(key=self.text(key), num=value, num_unit=unit)

    def save(self, path: Path) -> Path:
        """A "~" is saved as a byte that is not UTF-8, which the runtime would refuse."""
        self.message.string_table[:] = self.strings
        data = self.message.SerializeToString().replace(b"bad ~ byte", b"bad \xff byte")
        path.write_bytes(gzip.compress(data, compresslevel=1))
        return path


def shop() -> Builder:
    """The main thread parses for half a second, then renders. A worker mostly waits."""
    profile = Builder()
    for tenth in range(10):
        main: dict[str, Any] = dict(time=tenth * 100 * MS, thread="shop", tid=1)
        worker = dict(main, thread="worker", tid=2)
        if tenth < 5:
            profile.add("main;parse+scan", 60, state="running", **main)
        else:
            profile.add("main;render;draw", 40, state="running", **main)
            profile.add("main;walk;walk;walk;draw", 20, state="running", **main)
        profile.add("run;script;draw", 30, state="running", request="GET /", **worker)
        profile.add("[unsampled]", 10, state="running", **worker)
        profile.add("run;wait", 60, state="blocked", lark_peak_space=64, **worker)
    for note in "format=1", "samples=900", f"whole_ns={900 * MS}", "lost_samples=40":
        profile.message.comment.append(profile.text(f"stacklark.{note}"))
    return profile


def awkward_names() -> Builder:
    names = ["</script><script>run()</script>", "<!--<script>",
             "<img src=x onerror=\"document.title='run'\">", "\x1b[31mred\n\u202e", "bad ~ byte",
             "__proto__", '\\"$& @profile@ 函数']
    profile = Builder()
    for rank, name in enumerate(names):
        profile.add(name, len(names) - rank, thread="</script><b>&amp;")
    return profile


def large() -> Builder:
    """Half is one stack of 4,096 frames; half is over 100,000 nodes in 2,000 threads."""
    profile = Builder()
    profile.add("descend;" * 4095 + "bottom", 100_000, tid=5000, time=0)
    for row in range(50_000):
        profile.add(f"main;a{row % 10};b{row % 500};c{row // 500};d{row % 7}", 2,
                    tid=1 + row % 2000, time=row % 97 * 10 * MS)
    return profile


def steady_ticks() -> Builder:
    profile = Builder()
    for ms in range(0, 1000, 4):
        profile.add("main", 4, tid=1, time=ms // 10 * 10 * MS)
    return profile


def run_of(**ms_by_function: int) -> Builder:
    profile = Builder()
    for function, ms in ms_by_function.items():
        profile.add(f"main;{function}", ms)
    return profile


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """A folder that holds a recording under the default name."""
    shop().save(tmp_path / "stacklark.pb.gz")
    return tmp_path


def test_the_page_in_a_browser(tmp_path: Path) -> None:
    for page, profile, file in [("shop", shop(), "shop.pb.gz"),
                                ("names", awkward_names(), "<i>\udcff.pb.gz"),
                                ("empty", Builder(), "empty.pb.gz"),
                                ("ticks", steady_ticks(), "ticks.pb.gz"),
                                ("large", large(), "large.pb.gz")]:
        output_of(STACKLARK, "view", profile.save(tmp_path / file), "-o", tmp_path / f"{page}.html")
    (tmp_path / "folded").write_text("java;run_[j];get_[i] 1\n")
    output_of(STACKLARK, "view", tmp_path / "folded", "-o", tmp_path / "folded.html")
    output_of(STACKLARK, "diff", "-o", tmp_path / "comparison.html",
              run_of(slower=2000, same=1000, gone=500).save(tmp_path / "before.pb.gz"),
              run_of(same=1010, slower=3000).save(tmp_path / "after.pb.gz"))

    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    output_of("node", ROOT / "tests/page/view.test.js", timeout=600,
              env={**os.environ, "CHROMIUM": chromium, "PAGES": str(tmp_path)})


def test_without_a_desktop_it_names_the_page(folder: Path) -> None:
    done = run(STACKLARK, "view", cwd=folder, env=HEADLESS)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "Wrote stacklark.html; open it in a browser.\n"
    assert (folder / "stacklark.html").read_text() == output_of(STACKLARK, "view", "-o", "-",
                                                                cwd=folder)


def test_on_a_desktop_it_opens_the_page_unless_told_where_to_write(folder: Path) -> None:
    desktop = {**HEADLESS, "WAYLAND_DISPLAY": "none", "PATH": str(folder)}
    assert "open it in a browser" in run(STACKLARK, "view", cwd=folder, env=desktop).stderr

    # The opener blocks on this pipe until we read it, as a real one may until the browser ends.
    os.mkfifo(folder / "opened")
    (folder / "xdg-open").write_text('#!/bin/sh\necho "$@" >opened\n')
    (folder / "xdg-open").chmod(0o755)
    assert run(STACKLARK, "view", "-o", "quiet.html", cwd=folder, env=desktop).stderr == ""
    assert "opening it" in run(STACKLARK, "view", cwd=folder, env=desktop).stderr
    assert output_of("cat", folder / "opened") == "stacklark.html\n"


def test_what_is_filtered_out_is_not_in_the_page(folder: Path) -> None:
    page = output_of(STACKLARK, "view", "--thread", "worker", "--type", "wall", "-o", "-",
                     folder / "stacklark.pb.gz")
    assert '"name":"wait"' in page and '"firstType":1' in page
    assert '"name":"parse"' not in page and str(folder) not in page


@pytest.mark.parametrize("arguments, cause", [
    (["missing.pb.gz"], "No such file"),
    (["-o", "missing/page.html"], "No such file"),
    (["-o", "/dev/full"], "No space"),
    (["--type", "heap"], "heap"),
    (["-o", "stacklark.pb.gz"], "would replace"),
])
def test_a_failure_is_one_line_and_leaves_the_files_alone(folder: Path, arguments: list[str],
                                                          cause: str) -> None:
    (folder / "stacklark.html").write_text("earlier")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run(STACKLARK, "view", *arguments, cwd=folder, env=HEADLESS)
    assert done.returncode != 0 and cause in done.stderr and done.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
