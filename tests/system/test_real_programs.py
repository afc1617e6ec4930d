"""Real programs with signal machinery of their own give the same results under `record`."""

import fcntl
import os
import random
import re
import select
import socket
import struct
import subprocess
import termios
import time
from pathlib import Path

from support.harm import assert_sampled, every_option_set, wait_until
from support.pprof import read_profile
from support.product import ROOT, STACKLARK, Recording, Word, output_of, record, run

PROGRAMS = ROOT / "tests" / "programs"

pytestmark = every_option_set


def record_same_as_alone(folder: Path, options: list[str], *command: Word) -> Recording:
    alone = run(*command, cwd=folder)
    recording = record(folder, *command, options=options)
    status = alone.returncode if alone.returncode >= 0 else 128 - alone.returncode
    assert (recording.status, recording.stdout) == (status, alone.stdout), recording.stderr
    assert_sampled(recording.profile)
    return recording


def test_xz_workers_get_their_own_time(options: list[str], tmp_path: Path) -> None:
    (tmp_path / "input").write_text(random.Random(1).randbytes(1 << 19).hex())
    profile = record_same_as_alone(tmp_path, options, "xz", "-T2", "--block-size=128K", "--stdout",
                                   "input").profile
    workers = {row.labels["tid"] for row in profile.rows
               if row.values["samples"] and row.labels["tid"] != row.labels["pid"]}
    assert len(workers) == 2
    assert all(profile.labelled("tid", tid) > 0.2 * profile.total() for tid in workers)


def test_node(options: list[str], tmp_path: Path) -> None:
    script = """
        const {execSync} = require('child_process'), {Worker} = require('worker_threads');
        const work = 'let x = 0; for (let i = 0; i < 3e7; i++) x = (x + i) % 1000003; x';
        const alive = setInterval(() => {}, 1000);
        process.on('SIGWINCH', () => { console.log('resized'); clearInterval(alive); });
        console.log(eval(work), String(execSync('echo child')));
        new Worker(work, {eval: true}).on('exit', () => process.kill(process.pid, 'SIGWINCH'));
    """
    recording = record_same_as_alone(tmp_path, options, "node", "-e", script)
    assert recording.stdout.count("resized") == 1


def test_java(options: list[str], tmp_path: Path) -> None:
    output_of("javac", "-d", tmp_path, PROGRAMS / "Signals.java")
    recording = record_same_as_alone(tmp_path, options, "java", "-Xcheck:jni", "Signals")
    assert recording.stdout.endswith("\n0\n3\n")


def test_go(options: list[str], tmp_path: Path) -> None:
    output_of("go", "build", "-o", tmp_path / "preempt", PROGRAMS / "preempt.go")
    assert record_same_as_alone(tmp_path, options, "./preempt").stdout == "0 window changed true\n"


def test_rust_reports_its_stack_overflow(options: list[str], tmp_path: Path) -> None:
    output_of("rustc", "-O", "-o", tmp_path / "overflow", PROGRAMS / "overflow.rs")
    recording = record_same_as_alone(tmp_path, options, "./overflow")
    assert re.search("thread 'diver'.* has overflowed its stack", recording.stderr)


def test_redis_under_load(options: list[str], tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])

    def ask(*words: str) -> str:
        return run("redis-cli", "-p", port, *words).stdout.strip()

    path = tmp_path / "redis.pb.gz"
    with subprocess.Popen([STACKLARK, "record", "-o", path, *options, "--", "redis-server",
                           "--bind", "127.0.0.1", "--port", port], cwd=tmp_path,
                          stdout=subprocess.DEVNULL) as tool:
        try:
            wait_until(lambda: ask("ping") == "PONG")
            output_of("redis-benchmark", "-p", port, "-n", "200000", "-P", "16", "incr", "hits")
            ask("bgsave")
            wait_until((tmp_path / "dump.rdb").exists)
            assert ask("get", "hits") == "200000"
        finally:
            ask("shutdown", "nosave")
    assert tool.returncode == 0
    assert_sampled(read_profile(path))


class Terminal:
    """A command on a terminal of its own."""

    def __init__(self, *command: Word) -> None:
        self.master, slave = os.openpty()
        self.resize(80)
        self.process = subprocess.Popen(["setsid", "--ctty", "--wait", *command], stdin=slave,
                                        stdout=slave, stderr=slave)
        os.close(slave)
        self.unread = ""

    def resize(self, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def type(self, text: str) -> None:
        os.write(self.master, text.encode())

    def expect(self, pattern: str) -> str:
        """Reads up to the pattern, and returns what came before it."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], 60)[0], self.unread
            self.unread += os.read(self.master, 4096).decode(errors="replace")
        before, self.unread = self.unread[:match.start()], self.unread[match.end():]
        return before


def test_interactive_bash_in_a_resized_terminal(options: list[str], tmp_path: Path) -> None:
    path = tmp_path / "bash.pb.gz"
    terminal = Terminal("env", "PS1=ready> ", "HISTFILE=", STACKLARK, "record", "-o", path,
                        *options, "--", "bash", "--norc", "-i")
    try:
        terminal.expect("ready> ")
        terminal.type("trap 'echo got-$((++n))' WINCH; for ((i = 0; i < 200000; i++)) do :; done\n")
        assert "got-1" not in terminal.expect("ready> ")
        terminal.resize(132)
        time.sleep(0.2)
        terminal.type("echo wide-$COLUMNS\n")
        terminal.expect("wide-132")
        terminal.type("sh -c 'echo nap-$((1 + 1)); exec sleep 1'; echo status-$?\n")
        terminal.expect("nap-2")
        terminal.resize(100)
        terminal.expect("status-0")
        terminal.type("sh -c 'echo nap-$((1 + 2)); exec sleep 100'\n")
        terminal.expect("nap-3")
        terminal.type("\x03")
        terminal.expect("ready> ")
        terminal.type("echo end-$?-$COLUMNS; exit 7\n")
        terminal.expect("end-130-100")
        assert terminal.process.wait(60) == 7
    finally:
        os.close(terminal.master)
    assert_sampled(read_profile(path))
