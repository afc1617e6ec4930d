"""What the tests of continuous profiling share."""

import contextlib
import functools
import gzip
import http.client
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence
from urllib.parse import urlsplit

from support.pprof import Profile, message_class, parse_profile, read_profile
from support.product import LINK_AGENT, STACKLARK, Word, compile_program, run

PATIENCE_S = 60
BATCH_BYTES = 16 << 20  # what the mode `heap` allocates for each order


def environment(**more: str) -> dict[str, str]:
    """Ours, with no proxy and no credentials."""
    return {name: value for name, value in os.environ.items()
            if not name.lower().endswith("_proxy") and not name.startswith("STACKLARK_PUSH")} | more


def record_briefly(folder: Path, *options: Word, command: Sequence[Word] = ("true",),
                   **variables: str) -> "subprocess.CompletedProcess[str]":
    return run(STACKLARK, "record", *options, "--", *command, cwd=folder,
               env=environment(**variables))


def service_program() -> Path:
    return compile_program("programs/service.c", "-D_GNU_SOURCE", *LINK_AGENT)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def profile(self) -> Profile:
        assert self.status == 200, self.body
        return parse_profile(self.body)


@dataclass
class Service:
    """A recording that goes on until it is stopped."""

    process: "subprocess.Popen[bytes]"
    folder: Path

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    @property
    def url(self) -> str:
        wait_until(lambda: "/debug/pprof/\n" in self.log)
        return self.log.split("listening on ")[1].split()[0]

    @property
    def address(self) -> tuple[str, int]:
        url = urlsplit(self.url)
        assert url.hostname in ("127.0.0.1", "::1") and url.port
        return url.hostname, url.port

    def ask(self, route: str, method: str = "GET") -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(*self.address, timeout=PATIENCE_S)
        connection.request(method, f"/debug/pprof/{route}")
        return connection

    def get(self, route: str, method: str = "GET") -> Answer:
        return answer_on(self.ask(route, method))

    def tell(self, *lines: str) -> None:
        """Gives orders to the mode `heap`, and waits until it has obeyed."""
        assert self.process.stdin
        goal = self.log.count("done\n") + len(lines)
        self.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.process.stdin.flush()
        wait_until(lambda: self.log.count("done\n") == goal)

    def intervals(self) -> list[Path]:
        return sorted(self.folder.glob("stacklark-*.pb.gz"))

    def count(self, what: str) -> int:
        """How many of `fd` or `task` the tool has."""
        return len(os.listdir(f"/proc/{self.process.pid}/{what}"))

    def count_eventfds(self) -> int:
        return run("ls", "-l", f"/proc/{self.process.pid}/fd").stdout.count("[eventfd]")

    def memory_kb(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0])

    def stop(self) -> Profile:
        """Ends the command, and returns the profile of the whole run."""
        self.process.terminate()
        self.process.wait(PATIENCE_S)
        return read_profile(self.folder / "stacklark.pb.gz")


def answer_on(connection: http.client.HTTPConnection) -> Answer:
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


@contextlib.contextmanager
def service(folder: Path, *options: Word, mode: str = "steady", command: Sequence[Word] = (),
            **variables: str) -> Iterator[Service]:
    """Records programs/service.c in that mode, unless there is a command."""
    with open(folder / "log", "w") as log, subprocess.Popen(
            [STACKLARK, "record", *options, "--", *(command or [service_program(), mode])],
            cwd=folder, env=environment(**variables), stdin=subprocess.PIPE, stdout=log,
            stderr=log, start_new_session=True) as process:
        try:
            yield Service(process, folder)
        finally:
            with contextlib.suppress(ProcessLookupError):  # the command may outlive the tool
                os.killpg(process.pid, signal.SIGKILL)


@functools.cache
def sample_count(path: Path) -> int:
    """Without the names, which are slow to read when stacks are deep."""
    message = message_class().FromString(gzip.decompress(path.read_bytes()))
    return sum(sample.value[0] for sample in message.sample)


def samples_in(paths: Sequence[Path]) -> int:
    return sum(map(sample_count, paths))
