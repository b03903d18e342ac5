"""The harness's end of tests/ranks/bugs.cpp: its rows, and what a job says it steered round."""

import re
from dataclasses import dataclass, replace

import pytest

from .build import REPOSITORY
from .job import Result

TABLE = REPOSITORY / "tests/ranks/bugs.cpp"
_ROW = re.compile(r' *Bug\{.*, "(?P<situation>[^"]*)"(?P<cured>, kCured)?\},')
_STEERED = re.compile(r"steered round line (\d+) on (.*) in case: (.*)\n")
_reported: set[str] = set()


@dataclass(frozen=True)
class Bug:
    line: int
    situation: str
    is_cured: bool


def _read_table() -> dict[int, Bug]:
    bugs = {}
    for line, text in enumerate(TABLE.read_text().splitlines(), 1):
        if row := _ROW.fullmatch(text):
            bugs[line] = Bug(line, row["situation"], row["cured"] is not None)
        elif "Bug{" in text:
            raise ValueError(f"{TABLE}:{line}: a row must stand on one line")
    return bugs


BUGS = _read_table()


def steered(result: Result) -> list[tuple[Bug, str, str]]:
    """Each row that was steered round, with the library and the test case."""
    found = sorted(set(_STEERED.findall(result.stdout)))
    return [(BUGS[int(line)], library, case) for line, library, case in found]


def digest(result: Result, test: pytest.Item) -> Result:
    """Reports a skip for each row that was steered round, once for each library. Keeps only the
    last steps in the output: rank 0 names each as it starts."""
    for bug, library, _ in steered(result):
        reason = f"Skipped: '{bug.situation}' fails on bare {library}"
        if reason not in _reported:
            _reported.add(reason)
            place = (str(TABLE), bug.line, reason)
            report = pytest.TestReport(test.nodeid, test.location, {}, "skipped", place, "call")
            test.ihook.pytest_runtest_logreport(report=report)
    steps = _STEERED.sub("", result.stdout).splitlines(keepends=True)
    return replace(result, stdout="".join(steps[-12:]))
