"""Spin searches every state of the protocol's model, and of versions that lack one safeguard."""

from pathlib import Path

import pytest
from harness import execute

MODEL = Path(__file__).with_name("protocol.pml")
NEVER_ENDS = "has_finished"


def search(folder, switches):
    """Returns the verifier's report."""
    defines = [f"-D{switch}" for switch in switches.split()]
    execute(["spin", *defines, "-a", MODEL], cwd=folder).check()
    execute(
        ["gcc", "-O1", "-w", "-DSAFETY", "-DNOREDUCE", "-DCOLLAPSE", "-o", "pan", "pan.c"],
        cwd=folder,
    ).check()
    report = execute([folder / "pan", "-E", "-n", "-w24"], cwd=folder, timeout=1800).stdout
    assert "too small" not in report
    return report


@pytest.mark.parametrize(
    "job",
    [
        "FIRST=3 SLOTS=1",
        "FIRST=2 SECOND=1 SLOTS=1 SENDS_BLOCK",
        pytest.param("FIRST=3 SLOTS=2", marks=pytest.mark.variant),
        pytest.param("FIRST=2 SECOND=1 SLOTS=1", marks=pytest.mark.variant),
    ],
)
def test_no_tail_meets_the_wrong_head_and_nothing_hangs(tmp_path, job):
    report = search(tmp_path, job)
    assert "errors: 0" in report and "Search not completed" not in report, report


@pytest.mark.parametrize(
    ("job", "fault"),
    [
        ("FIRST=3 SLOTS=2 REUSE_SLOTS", "data==r[k].head"),
        ("FIRST=2 SLOTS=2 PUSH_ALL", NEVER_ENDS),
        ("FIRST=2 SLOTS=1 DROP_ON_TIMEOUT", NEVER_ENDS),
        ("FIRST=3 SLOTS=1 PROBE_BY_ORDER", "candidate==probed"),
    ],
)
def test_the_model_finds_the_fault_that_each_safeguard_prevents(tmp_path, job, fault):
    report = search(tmp_path, job)
    assert any("assertion violated" in line and fault in line for line in report.splitlines()), (
        report
    )
