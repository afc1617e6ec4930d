"""The public interface as lines of facts, one file of tests/baseline/ for each kind.

A release may add facts and never loses one. Run as a program, this accepts the additions.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

from support.product import BUILD, ROOT, STACKLARK, output_of

BASELINE = ROOT / "tests" / "baseline"
LIBRARIES = ["libstacklark*.so", "gperftools/*.so", "lua/*.so"]
# These structs may grow at the end, as may any that starts with its size.
FILLED_BY_US = {"struct lark_registers"}

Node = dict[str, Any]  # of clang's syntax tree


def exported_symbols(library: Path) -> set[str]:
    """With their versions, after the library's soname."""
    soname = re.search(r"SONAME +(\S+)", output_of("objdump", "--private-headers", library))
    # Those that are visible and lie in a numbered section. The C library's versions vary by CPU.
    symbols = re.findall(r"(?:GLOBAL|WEAK) +(?:DEFAULT|PROTECTED) +\d+ (\w+(?:@+STACKLARK\S+)?)",
                         output_of("readelf", "--dyn-syms", "--wide", library))
    return {f"{soname[1] if soname else library.name} {symbol}" for symbol in symbols
            if not symbol.endswith("@STACKLARK_PRIVATE")}


def children(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child.get("kind") in kinds]


def fields(record: Node) -> Iterator[Node]:
    """With the members of anonymous structs and unions in their place."""
    inner: Node = {}
    for child in children(record, "RecordDecl", "FieldDecl"):
        if child["kind"] == "RecordDecl":
            inner = child
        elif "name" in child:
            yield child
        else:
            yield from fields(inner)


def layout_facts(name: str, record: Node) -> Iterator[tuple[str, str]]:
    members = list(fields(record))
    if members and members[0]["name"] != "size" and name not in FILLED_BY_US:
        yield f"{name} has size", f"sizeof({name})"
    for field in members:
        yield (f"{name} has {field['name']}: {field['type']['qualType']} at",
               f"__builtin_offsetof({name}, {field['name']})")


def declared_facts(tree: Node) -> Iterator[tuple[str, str]]:
    """Yields the words of each fact, and an expression for the number that ends it, if any."""
    unnamed: Node = {}
    for node in tree["inner"]:
        kind, name = node["kind"], node.get("name", "")
        if kind == "EnumDecl":
            yield from ((f"constant {constant['name']} is", constant["name"])
                        for constant in children(node, "EnumConstantDecl")
                        if constant["name"].startswith("LARK_"))
        elif kind == "RecordDecl" and not name:
            unnamed = node
            continue
        elif kind == "RecordDecl" and name.startswith("lark_"):
            yield from layout_facts(f"{node['tagUsed']} {name}", node)
        elif name.startswith("lark_") and not name.endswith("_"):
            yield f"{kind.removesuffix('Decl').lower()} {name}: {node['type']['qualType']}", ""
            if kind == "TypedefDecl":
                yield from layout_facts(name, unnamed)
        unnamed = {}


def abi(include: Path) -> set[str]:
    """Signatures, types, layouts and constants. The numbers come from a compiled program."""
    source = "".join(f"#include <{header.name}>\n" for header in sorted(include.glob("*.h")))

    def clang(*flags: str, code: str = "") -> str:
        return output_of("clang", f"-I{include}", "-xc", "-", *flags, input=source + code)

    facts = list(declared_facts(json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))))
    prints = "".join(f'printf("%s %lld\\n", {json.dumps(words)}, (long long)({number}));'
                     if number else f"puts({json.dumps(words)});" for words, number in facts)
    with tempfile.TemporaryDirectory() as folder:
        clang("-o", f"{folder}/facts", code=f"#include <stdio.h>\nint main(void) {{{prints}}}")
        lines = output_of(f"{folder}/facts").splitlines()
    # Of a macro that takes arguments only the name is kept. A final underscore marks ours.
    macros = re.findall(r"^#define (LARK_(?!API|VERSION)\w*[^\W_](?: .+|(?=\()))",
                        clang("-E", "-dM"), re.MULTILINE)
    return {*lines, *(f"macro {macro}" for macro in macros)}


def commands(tool: Path) -> list[str]:
    listing = output_of(tool, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE)


def options_in(help_text: str) -> Iterator[str]:
    """Each spelling of each option, and whether it takes a value."""
    for option in re.findall(r"^ {2,6}(-\S+(?: \S+)*)", help_text, re.MULTILINE):
        value = "[=VALUE]" if "[=" in option else " VALUE" if re.search("[ =][^-]", option) else ""
        yield from (name + value for name in re.findall(r"(?:^|, )(--?[\w-]+)", option))


def flags(tool: Path) -> set[str]:
    facts = {f"stacklark {option}" for option in options_in(output_of(tool, "--help"))}
    for command in commands(tool):
        facts.add(f"stacklark {command}")
        if command != "help":
            facts.update(f"stacklark {command} {option}"
                         for option in options_in(output_of(tool, command, "--help")))
    return facts


FACTS: dict[str, Callable[[], set[str]]] = {
    "symbols": lambda: {symbol for pattern in LIBRARIES for library in BUILD.glob(pattern)
                        for symbol in exported_symbols(library)},
    "abi": lambda: abi(ROOT / "include"),
    "flags": lambda: flags(STACKLARK),
}


def baseline(kind: str) -> set[str]:
    return set((BASELINE / f"{kind}.txt").read_text().splitlines())


def accept_additions() -> int:
    status = 0
    for kind, find_facts in FACTS.items():
        facts, known = find_facts(), baseline(kind)
        for fact in sorted(known - facts):
            print(f"refused, since this would be removed or changed: {fact}", file=sys.stderr)
            status = 1
        if facts > known:
            print("".join(f"added: {fact}\n" for fact in sorted(facts - known)), end="")
            (BASELINE / f"{kind}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    return status


if __name__ == "__main__":
    sys.exit(accept_additions())
