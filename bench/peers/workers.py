"""Finds, builds and talks to the worker processes."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from registry import PEERS as PYTHON_PEERS

CXX_PEERS = ("eigen", "xtensor", "libtorch")
LIMIT = "limit"  # Not a library: it only reads as many bytes, or does as many multiply-adds.
HERE = Path(__file__).parent

Message = dict[str, Any]


class Worker:
    """A process that is stopped except while it answers, so that its threads cannot spin."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        # In a group of its own, the system ends a stopped worker if this process is killed.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, preexec_fn=os.setpgrp
        )
        greeting = self._receive()
        self.version: str = greeting["version"]
        self.offers: list[str] = greeting["offers"]

    def ask(self, request: Message) -> Message:
        self._process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._receive()

    def time_calls(self, budget: float) -> tuple[float, bool]:
        """Seconds per call, and whether a thread was kept waiting for a core meanwhile."""
        waits, start = self._waits(), time.perf_counter()
        answer = self.ask({"budget": budget})
        elapsed = time.perf_counter() - start
        if "over" in answer:
            sys.exit(f"{self.name} failed while it was timed: {answer.get('error')}")
        longest = max((now - waits.get(key, 0) for key, now in self._waits().items()), default=0)
        return answer["seconds"], longest > elapsed / 4

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _waits(self) -> dict[Path, float]:
        """The seconds that each thread has spent ready to run but not running."""
        waits = {}
        for file in Path(f"/proc/{self._process.pid}/task").glob("*/schedstat"):
            with contextlib.suppress(OSError):  # The thread has ended.
                waits[file] = int(file.read_text().split()[1]) / 1e9
        return waits

    def _receive(self) -> Message:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            sys.exit(f"The {self.name} worker ended with status {self._process.wait()}.")
        self._process.send_signal(signal.SIGSTOP)
        return json.loads(line)


def build_cxx_peers(folder: Path, compiler: str | None, prefixes: list[str]) -> None:
    """Builds a worker for each C++ library that CMake finds."""
    options = [
        f"-DCMAKE_PREFIX_PATH={';'.join(map(os.path.abspath, prefixes))}",
        "--log-level=WARNING",
        "-GNinja",
    ]
    options += [f"-DCMAKE_CXX_COMPILER={compiler}"] if compiler else []
    for arguments in (
        ["-S", str(HERE / "cxx"), "-B", str(folder), *options],
        ["--build", str(folder)],
    ):
        if subprocess.run(["cmake", *arguments], stdout=sys.stderr).returncode != 0:
            sys.exit("The C++ peers did not build.")


def python_commands(interpreters: list[str]) -> dict[str, list[str]]:
    """For each Python peer, a command that uses the first interpreter that has it."""
    probe = "import sys, importlib.util as u; print(*filter(u.find_spec, sys.argv[1:]))"
    commands: dict[str, list[str]] = {}
    for python in interpreters:
        for peer in subprocess.check_output(
            [python, "-c", probe, *PYTHON_PEERS], text=True
        ).split():
            commands.setdefault(peer, [python, "-B", str(HERE / "worker.py"), peer])
    return commands


def set_environment(threads: int | None) -> None:
    """Lets OpenBLAS choose its own kernels, and holds every worker to `threads` cores."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
        for library in ("ND", "OMP", "MKL", "OPENBLAS"):
            os.environ[f"{library}_NUM_THREADS"] = str(threads)


@contextlib.contextmanager
def started(commands: dict[str, list[str]]) -> Iterator[list[Worker]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(Worker(*item))) for item in commands.items()]
