"""A machine that cannot run a group of tests skips it, and the last lines say how to add it."""

import os
import sys

import pytest
from harness import execute
from harness.build import REPOSITORY

PYTEST = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]


def closing_lines(command):
    return execute(command, cwd=REPOSITORY).check().stdout.rpartition(" skipped in ")[2]


def test_a_build_without_cuda(tmp_path):
    lines = closing_lines([*PYTEST, f"--build={tmp_path}", "tests/gpu/test_standin.py"])
    assert "tests: the build found no cuda.h" in lines
    assert "&& scripts/test" in lines


@pytest.mark.parametrize("privilege", ["sys_admin", "net_admin"])
def test_root_in_a_plain_container(sluice, build, privilege):
    if os.geteuid() != 0:
        pytest.skip("only root has privileges to drop")
    limited = ["setpriv", f"--bounding-set=-{privilege}", f"--inh-caps=-{privilege}"]
    tests = [f"--build={build.folder}", "tests/launch/test_forwarding.py"]
    lines = closing_lines([*limited, *PYTEST, *tests])
    assert "Operation not permitted" in lines
    assert "--privileged" in lines
