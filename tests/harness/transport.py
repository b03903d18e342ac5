"""The harness's end of tests/transport: its settings, and the counters that it leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Transport:
    """A transport that fails above `ceiling` bytes. With no ceiling it only counts."""

    ceiling: int | None = None
    mode: Literal["refuse", "hang", "error"] = "refuse"
    library: Path | None = None  # One made by Mpi.interposer, in place of the plain one.

    def environment(self, *, judge_room: bool, report: Path) -> dict[str, str]:
        settings = {"TRANSPORT_MODE": self.mode, "TRANSPORT_REPORT": str(report)}
        if self.ceiling is not None:
            settings["TRANSPORT_CEILING"] = str(self.ceiling)
        if judge_room:
            settings["TRANSPORT_JUDGE_ROOM"] = "1"
        return settings


@dataclass
class Calls:
    count: int = 0
    largest: int = 0


def read_traffic(report: Path) -> dict[str, Calls]:
    traffic: dict[str, Calls] = {}
    for line in report.read_text().splitlines():
        name, count, largest = line.split()
        calls = traffic.setdefault(name, Calls())
        calls.count += int(count)
        calls.largest = max(calls.largest, int(largest))
    return traffic
