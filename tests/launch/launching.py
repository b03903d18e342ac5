"""What the tests of the `sluice` command share."""

import re
from pathlib import Path

HERE = Path(__file__).parent
UNATTACHED = "attached to no rank"


def variables(output):
    """The NAME=VALUE lines of a program's output."""
    return dict(re.findall(r"^(\w+)=(.*)$", output, re.MULTILINE))


def assert_split(result, ranks=2):
    """exchange.c ran as one job, its data arrived, and Sluice logged the split."""
    result.check()
    assert len(re.findall(rf"rank \d of {ranks} on \S+: 0 wrong", result.stdout)) == ranks, result
    assert "MPI_Send: split 10000 bytes" in result.stderr, result
    assert UNATTACHED not in result.stderr, result
