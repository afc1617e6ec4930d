"""The rules of the architecture hold, and each check of them finds a planted violation."""

from pathlib import Path

import pytest

from checks import layers, signal_safety
from support.product import BUILD, ROOT, output_of


def test_includes_go_one_way() -> None:
    assert layers.wrong_includes(ROOT / "src") == []


@pytest.mark.parametrize("file, header", [
    ("capture/planted.c", '"agent/guest.h"'),
    ("agent/planted.c", '"support/array.h"'),
    ("collect/planted.h", "<capture/sample.h>"),
    ("profile/planted.c", '"../cli/options.h"'),
    ("unlisted/planted.c", "<stdio.h>"),
])
def test_a_planted_include_is_found(tmp_path: Path, file: str, header: str) -> None:
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(f'#include "base/macros.h"\n#include {header}\n')
    (fault,) = layers.wrong_includes(tmp_path)
    assert fault.startswith(file)


def test_signal_safe_layers_call_only_what_is_allowed() -> None:
    assert signal_safety.forbidden_symbols(signal_safety.built_objects()) == []


def test_signal_safe_layers_keep_small_frames() -> None:
    assert signal_safety.oversized_frames(signal_safety.built_objects()) == []


def plant(folder: Path, code: str) -> list[Path]:
    """Compiles `code` as the build compiles a signal-safe file, and adds it to those."""
    command = signal_safety.compile_commands()[0]
    output_of(*command[:command.index("-o")], "-o", folder / "planted.o", "-xc", "-c", "-",
              input=code)
    return [*signal_safety.built_objects(), folder / "planted.o"]


def test_a_planted_allocation_is_found(tmp_path: Path) -> None:
    objects = plant(tmp_path, "#include <stdlib.h>\nvoid *planted(void) { return malloc(1); }")
    assert "malloc" in signal_safety.forbidden_symbols(objects)


@pytest.mark.parametrize("length", ["4096", "n"])
def test_a_planted_large_frame_is_found(tmp_path: Path, length: str) -> None:
    objects = plant(tmp_path, "void planted(int n, void use(char *, int)) "
                              f"{{ char bytes[{length}]; use(bytes, n); }}")
    assert signal_safety.oversized_frames(objects)[-1].startswith("planted has a frame")


@pytest.mark.parametrize("library, needs", [
    ("libstacklark.so", {"libc.so.6"}),
    ("libstacklark-preload.so", {"libc.so.6", "libstacklark.so.0"}),
    ("libstacklark-preload-alloc.so", {"libc.so.6", "libstacklark.so.0"}),
])
def test_a_profiled_program_loads_nothing_more(library: str, needs: set[str]) -> None:
    entries = [line.split() for line in output_of("objdump", "-p", BUILD / library).splitlines()]
    assert needs == {entry[1] for entry in entries
                     if entry[:1] == ["NEEDED"] and not entry[1].startswith("ld-linux")}
    assert "BIND_NOW" in output_of("readelf", "--dynamic", BUILD / library)
