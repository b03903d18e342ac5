"""The tests that need no ranks."""

import sys

import pytest
from harness import execute
from harness.build import REPOSITORY


@pytest.mark.parametrize("group", ["layout", "settings", "tree", "wrapped"])
def test_engine(build, group):
    command = build.command([build.target("tests/unit/unit_tests"), f"[{group}]"], [])
    result = execute(command).check()
    assert "All tests passed" in result.stdout


def test_list_of_calls_is_current():
    generated = execute([sys.executable, "-B", REPOSITORY / "interpose/document.py"]).check().stdout
    committed = (REPOSITORY / "docs/calls.md").read_text()
    assert committed == generated, "run: interpose/document.py > docs/calls.md"
