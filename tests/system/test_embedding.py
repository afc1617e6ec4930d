"""The calls of <stacklark.h>, as `stacklark record` shows them."""

import platform
import signal
from pathlib import Path

import pytest

from support.product import LINK_AGENT, ROOT, compile_program, record, run
from support.truth import assert_time, printed_seconds

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


def client(name: str, *flags: str) -> Path:
    return compile_program(f"programs/api/{name}.c", *flags, *LINK_AGENT)


def test_every_label_of_the_tenants_reads_true(tmp_path: Path) -> None:
    recording = record(tmp_path, compile_program("workloads/tenants.c", *LINK_AGENT))
    assert recording.status == 0, recording.stderr
    profile = recording.profile
    truth = printed_seconds(recording.stdout)
    assert len(truth) == 5
    for label, seconds in truth.items():
        key, value = label.split("=")
        assert_time(profile, profile.labelled(key, value), seconds, stretches=16, share=0.1)
    assert_time(profile, profile.labelled("role", "helper"), truth["vm_tag=Collect"])
    assert profile.under("unprofiled_work") == 0
    assert_time(profile, profile.total(), truth["isolate=alpha"] + truth["isolate=beta"], 16)


def test_switching_makes_no_system_call(tmp_path: Path) -> None:
    recording = record(tmp_path, client("no_system_call"))
    assert (recording.status, recording.stdout) == (0, "0\n")
    assert recording.profile.labelled("isolate", "tenant") > 0


def test_misuse_is_an_error_and_harms_nothing(tmp_path: Path) -> None:
    assert run(client("misuse")).stdout == "ok\n"
    recording = record(tmp_path, client("misuse"))
    assert (recording.status, recording.stdout) == (0, "ok\n")
    profile = recording.profile
    assert_time(profile, profile.labelled("user_tag", "first"), 0.2, share=0.1)
    assert_time(profile, profile.labelled("user_tag", "[overflow]"), 0.2)
    assert_time(profile, profile.labelled("vm_tag", "check_code"), 0.4, stretches=2, share=0.1)
    assert profile.labelled("kept", "yes") >= profile.labelled("vm_tag", "check_code")
    assert not any("dropped" in row.labels for row in profile.rows if "vm_tag" in row.labels)


def test_no_sample_sees_half_a_switch(tmp_path: Path) -> None:
    recording = record(tmp_path, client("fibers"), options=["--rate", "10000"])
    assert recording.stdout == "ok\n"
    rows = [row for row in recording.profile.rows if "isolate" in row.labels]
    assert {row.labels["isolate"] for row in rows} == {"red", "green", "blue"}
    for row in rows:
        assert len({row.labels[key] for key in ("isolate", "vm_tag", "user_tag", "owner")}) == 1
        fill = str(row.labels.get("fill", "a"))
        assert fill == chr(ord("a") + len(fill) - 1) * len(fill)
    assert recording.profile.under("lark_context_switch") > 0


def test_tags_follow_a_fiber_to_another_thread() -> None:
    assert run(client("migrant")).stdout == "ok\n"


@needs_x86
def test_a_reused_address_gets_the_name_of_its_time(tmp_path: Path) -> None:
    profile = record(tmp_path, client("generated"), "reuse").profile
    for name, seconds in {"first": 0.2, "second": 0.3, "third": 0.2}.items():
        assert_time(profile, profile.total(
            where=lambda row: row.names[:2] == [name, "run_for"] and "main" in row.names), seconds)
    assert profile.under("never run") == 0


@needs_x86
@pytest.mark.parametrize("frame_pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_registered_code_is_walked_at_every_instruction(frame_pointers: str) -> None:
    output = run(client("generated", frame_pointers), "step").stdout
    dumps = [dump.splitlines() for dump in output.split("#0 ")[1:]]
    assert len(dumps) == 11
    assert all(dump == dumps[0] for dump in dumps)
    assert dumps[0][0] == "stepped" and "libc.so.6+0x" in output and "[" not in output


@needs_x86
@pytest.mark.parametrize("flag", ["-O0", "-O2"])
def test_transitions_carry_a_walk_across_opaque_code(tmp_path: Path, flag: str) -> None:
    profile = record(tmp_path, client("generated", flag), "cross").profile
    chain = ["inner_runtime_call", "inner code", "outer_runtime_call", "outer code",
             "cross_transitions", "main"]
    for start, name in enumerate(chain):
        rows = [row for row in profile.rows if name in row.names]
        assert rows
        for row in rows:
            if "after_jump" not in row.names:
                assert row.names[row.names.index(name):][:len(chain) - start] == chain[start:]
    assert profile.under("[unwind failed]") == 0
    assert_time(profile, profile.total(where=lambda row: "after_jump" in row.names and
                                       "outer code" not in row.names), 0.1)


def test_samples_that_never_get_their_frames_are_kept_and_marked(tmp_path: Path) -> None:
    recording = record(tmp_path, client("unanswered"))
    assert recording.status == 128 + signal.SIGKILL
    assert_time(recording.profile, recording.profile.total(
        where=lambda row: {"main", "[managed frames missed]"} <= set(row.names)), 0.3)
    assert "managed frames" in recording.stderr


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "clang -xc -std=c99",
                                      "g++ -xc++ -std=c++11", "clang++ -xc++ -std=c++11"])
def test_the_headers_compile_strictly(compiler: str) -> None:
    for header in sorted((ROOT / "include").glob("*.h")):
        source = f"#include <{header.name}>\nint main(void) {{ LARK_VM_TAG_SCOPE(0); return 0; }}\n"
        done = run(*compiler.split(), "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only",
                   f"-I{ROOT}/include", "-", input=source)
        assert done.returncode == 0, done.stderr
