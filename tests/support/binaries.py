"""Builds, strips and inspects ELF files, with the toolchain's own programs."""

import re
import shutil
from pathlib import Path

from support.product import ROOT, output_of


def build_id(binary: Path) -> str:
    found = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", binary))
    return found[1] if found else ""


def functions(binary: Path, *options: str) -> dict[str, range]:
    """The addresses of each function that nm lists with a size."""
    rows = (line.split() for line in output_of("nm", "-S", *options, binary).splitlines())
    return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tTW"}


def copy_into(folder: Path, binary: Path) -> Path:
    return Path(shutil.copy(binary, folder))


def split_off_debug_file(binary: Path, debug: Path) -> None:
    """Strips the binary, and leaves in it a link to the debug file."""
    debug.parent.mkdir(exist_ok=True)
    output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", binary, debug)
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", binary)


def compile_rust(folder: Path, mangling: str) -> Path:
    """Builds programs/named_rust.rs, with v0 names or with the compiler's default."""
    flags = ["-Csymbol-mangling-version=v0"] if mangling == "v0" else []
    output_of("rustc", "-O", "-g", *flags, "--out-dir", folder,
              ROOT / "tests/programs/named_rust.rs")
    return folder / "named_rust"
