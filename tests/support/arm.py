"""Builds for aarch64, and runs under emulation."""

import platform

import pytest

ARM_GCC = "aarch64-linux-gnu-gcc"
QEMU = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
SIGNED = "-mbranch-protection=pac-ret"

from_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="cross-builds from x86-64")
