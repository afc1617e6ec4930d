"""What the tests of `stacklark record` share."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

import pytest

from support.pprof import Profile, Row
from support.product import BUILD, ROOT, compile_program

WORKLOADS = ROOT / "tests" / "workloads"
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
SECOND = 1e9

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


def steps_program() -> Path:
    return compile_program("programs/steps.c", "-D_GNU_SOURCE")


def is_sampled(row: Row) -> bool:
    return row.values["samples"] > 0


def kernel_ns(profile: Profile) -> int:
    return int(profile.notes["kernel_cpu_ns"])


def words(text: str) -> str:
    """The text with its line breaks and indents taken out."""
    return " ".join(text.split())


def copy_product(folder: Path) -> Path:
    """Copies the tool and its libraries, and returns the tool."""
    folder.mkdir(exist_ok=True)
    for name in ("stacklark", "libstacklark-preload.so", "libstacklark-preload-alloc.so",
                 "libstacklark.so.0"):
        shutil.copy(BUILD / name, folder)
    return folder / "stacklark"


@contextlib.contextmanager
def public_folder() -> Iterator[Path]:
    """A folder that any user can reach and write, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="stacklark-test-", dir="/tmp") as name:
        os.chmod(name, 0o777)
        yield Path(name)
