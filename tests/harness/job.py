"""Runs a command under a timeout, and leaves none of its processes behind."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from .transport import Calls

# Failures as the MPIs, their launchers and AddressSanitizer word them, for check_failure.
SEGFAULT = r"Segmentation fault|SEGV"
INVALID_COUNT = r"Invalid count|MPI_ERR_COUNT|exit status 2\b"


@dataclass
class Result:
    command: str
    returncode: int
    timed_out: bool
    stdout: str
    stderr: str
    # If time ran out with only the command itself alive: the names of its unreaped children.
    zombies: list[str] = field(default_factory=list)
    # What the transport saw on all ranks, by call: traffic["MPI_Isend"].largest.
    traffic: dict[str, Calls] = field(default_factory=dict)
    # It crashed in the way that it is known to when it passes on a rank's fatal error.
    launcher_crashed: bool = False

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out

    @property
    def sluice_lines(self) -> list[str]:
        lines = self.stderr.replace("\0", "").splitlines()  # Open MPI 5 ends its errors with one.
        return [line for line in lines if line.startswith("sluice: ")]

    @property
    def without_sluice(self) -> "Result":
        """With only what the program, the MPI and the launcher said."""
        return replace(self, stderr=re.sub(r"sluice: .*\n?", "", self.stderr))

    @property
    def calls(self) -> int:
        return sum(calls.count for calls in self.traffic.values())

    @property
    def largest(self) -> int:
        return max((calls.largest for calls in self.traffic.values()), default=0)

    def check(self) -> "Result":
        if not self.ok:
            raise AssertionError(str(self))
        return self

    def check_failure(self, pattern: str) -> "Result":
        """The job ended by itself, with an error, and this expression matches its output or
        "exit status N". Launchers may drop an MPI's last words, but keep its error class as N."""
        if self.launcher_crashed:
            pytest.skip("the job failed, but its launcher crashed and may have lost the reason")
        failed = self.returncode != 0 and not self.timed_out
        if not failed or not re.search(
            pattern, f"exit status {self.returncode}\n{self.stdout}{self.stderr}"
        ):
            raise AssertionError(f"expected a failure with /{pattern}/ from:\n{self}")
        return self

    def __str__(self) -> str:
        end = "timed out" if self.timed_out else f"exit status {self.returncode}"
        return f"{self.command}\n{end}\n--- stdout\n{self.stdout}--- stderr\n{self.stderr}"


@dataclass(frozen=True)
class _Process:
    name: str
    is_zombie: bool
    parent: int


def _processes() -> dict[int, _Process]:
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = stat.read_text().partition("(")[2].rpartition(")")
            state, parent = rest.split()[:2]
            found[int(stat.parent.name)] = _Process(name, state == "Z", int(parent))
    return found


def _family(ancestor: int, processes: Mapping[int, _Process]) -> list[int]:
    """A process and its descendants. Launchers put ranks in process groups of their own."""
    family = [ancestor]
    for member in family:
        family.extend(pid for pid, process in processes.items() if process.parent == member)
    return family


def _unreaped(pid: int) -> list[str]:
    """The names of this process's descendants, if all of them are dead."""
    processes = _processes()
    descendants = [processes[member] for member in _family(pid, processes)[1:]]
    are_dead = all(process.is_zombie for process in descendants)
    return [process.name for process in descendants] if are_dead else []


def _wait(process: subprocess.Popen[bytes], timeout: float) -> list[str]:
    """Gives up early on a command that leaves all its children unreaped, and names those."""
    deadline = time.monotonic() + timeout
    zombies: list[str] = []
    while (left := deadline - time.monotonic()) > 0:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(min(left, 10))
            return []
        earlier, zombies = zombies, _unreaped(process.pid)
        if earlier and zombies:
            break
    return zombies


def _marked(mark: str) -> list[int]:
    """The processes with this in their environment. An abort can orphan ranks, which then spin."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark.encode() in environ.read_bytes().split(b"\0"):
                found.append(int(environ.parent.name))
    return found


def execute(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
    cwd: Path | None = None,
    stdin: str = "",
) -> Result:
    """Adds `env` to this process's environment, less any SLUICE_* setting of the developer's."""
    words = [str(word) for word in command]
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("SLUICE_")}
    with tempfile.TemporaryDirectory() as folder:
        # Files, not pipes, which a straggler could hold open.
        source, out, err = (Path(folder, name) for name in ("in", "out", "err"))
        source.write_text(stdin)
        with source.open() as reader, out.open("w") as writer, err.open("w") as complainer:
            process = subprocess.Popen(
                words,
                env={**inherited, "XDG_CONFIG_HOME": folder, **(env or {}), "HARNESS_JOB": folder},
                cwd=cwd,
                stdin=reader,
                stdout=writer,
                stderr=complainer,
            )
        try:
            zombies = _wait(process, timeout)
        finally:
            timed_out = process.poll() is None
            left = _family(process.pid, _processes()) if timed_out else []
            left += _marked(f"HARNESS_JOB={folder}") if process.returncode != 0 else []
            for member in left:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(member, signal.SIGKILL)
        stdout, stderr = (path.read_text(errors="replace") for path in (out, err))
    settings = [f"{name}={text}" for name, text in (env or {}).items()]
    shown = shlex.join(["env", *settings, *words])
    return Result(shown, process.wait(), timed_out, stdout, stderr, zombies)
