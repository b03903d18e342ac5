"""Sluice's own broadcasts and reductions, with vectors of far more runs than their windows hold."""

from pathlib import Path

import pytest
from harness import KIB, Transport

LIMIT = 64 * KIB


def run(mpi, scenario, ranks):
    program = mpi.compile(Path(__file__).with_name("pipelines.c"))
    result = mpi.run([program, scenario], ranks, limit=LIMIT, transport=Transport(LIMIT)).check()
    assert (result.stdout, result.sluice_lines) == ("finished\n", [])
    return result


@pytest.mark.parametrize("ranks", [2, 5])
def test_every_goal_gives_the_exact_result_in_order(mpi, ranks):
    assert run(mpi, "every_goal", ranks).traffic["MPI_Isend"].largest > LIMIT // 2


@pytest.mark.variant
def test_among_many_ranks_a_blocking_reduction_leaves_the_mpis_own(mpi):
    assert run(mpi, "blocking_calls", 65).traffic["MPI_Allreduce"].largest < KIB
