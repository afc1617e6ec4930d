"""The public interface matches its baseline, and a planted break of each kind would not."""

from pathlib import Path

import pytest

from checks import interface
from support.product import output_of

HEADER = """
#define LARK_LIMIT 64
typedef enum { LARK_FIRST, LARK_SECOND } lark_order;
typedef struct { int x; } lark_point;
struct lark_options { unsigned long size; int rate; union { char small; long large; }; /*end*/ };
struct lark_pair { int left; int right; };
int lark_call(const struct lark_options *options, long count);
"""

HELP = """#!/bin/sh
[ "$1" = --help ] && printf 'Commands:\\n  record  Records\\n' && exit
echo '  -o, --output FILE  Where to write'
echo '      --alloc[=BYTES]  Allocations too'
"""


@pytest.mark.parametrize("kind", interface.FACTS)
def test_the_interface_matches_its_baseline(kind: str) -> None:
    facts, known = interface.FACTS[kind](), interface.baseline(kind)
    assert facts
    assert sorted(known - facts) == [], "what was released must stay as it is"
    assert sorted(facts - known) == [], "`make baseline` accepts these additions"


def abi_of(folder: Path, header: str) -> set[str]:
    (folder / "planted.h").write_text(header)
    return interface.abi(folder)


@pytest.mark.parametrize("old, new", [
    ("64", "65"),
    ("LARK_FIRST,", "LARK_ZEROTH, LARK_FIRST,"),
    ("int x;", "int x, y;"),
    ("int rate;", "int added, rate;"),
    ("int rate;", "float rate;"),
    ("char small;", ""),
    ("int right;", "int right, added;"),
    ("long count", "int count"),
    ("lark_call", "lark_renamed"),
])
def test_a_planted_break_of_the_abi_is_found(tmp_path: Path, old: str, new: str) -> None:
    assert abi_of(tmp_path, HEADER) - abi_of(tmp_path, HEADER.replace(old, new))


@pytest.mark.parametrize("old, new", [
    ("/*end*/", "int added;"),
    ("LARK_SECOND", "LARK_SECOND, LARK_THIRD"),
    ("count);", "renamed); void lark_added(void);"),
])
def test_a_compatible_change_only_adds(tmp_path: Path, old: str, new: str) -> None:
    assert abi_of(tmp_path, HEADER) < abi_of(tmp_path, HEADER.replace(old, new))


@pytest.mark.parametrize("old, new", [
    ("-o, ", ""), ("--output", "--out"), (" FILE", ""), ("[=BYTES]", " BYTES"), ("record", "run"),
])
def test_a_planted_break_of_the_flags_is_found(tmp_path: Path, old: str, new: str) -> None:
    def flags_of(script: str) -> set[str]:
        (tmp_path / "tool").write_text(script)
        (tmp_path / "tool").chmod(0o755)
        return interface.flags(tmp_path / "tool")

    assert flags_of(HELP) - flags_of(HELP.replace(old, new))


def test_a_planted_export_is_found(tmp_path: Path) -> None:
    output_of("gcc", "-shared", "-Wl,-soname,libplanted.so.1", "-o", tmp_path / "planted.so",
              "-xc", "-", input="void leaked(void) {} static void kept(void) {}")
    assert interface.exported_symbols(tmp_path / "planted.so") == {"libplanted.so.1 leaked"}
