"""Sluice's own collectives, with more runs than their windows hold, or with many ranks."""

from pathlib import Path

import pytest
from harness import KIB, Transport

LIMIT = 64 * KIB


def run(mpi, scenario, ranks, **options):
    program = mpi.compile(Path(__file__).with_name("pipelines.c"))
    options |= {"limit": LIMIT, "transport": Transport(LIMIT)}
    result = mpi.run([program, scenario], ranks, **options).check()
    assert (result.stdout, result.sluice_lines) == ("finished\n", [])
    return result


@pytest.mark.parametrize("ranks", [2, 5])
def test_every_goal_gives_the_exact_result_in_order(mpi, ranks):
    assert run(mpi, "every_goal", ranks).traffic["MPI_Isend"].largest > LIMIT // 2


@pytest.mark.variant
def test_among_many_ranks_a_blocking_reduction_leaves_the_mpis_own(mpi):
    assert run(mpi, "blocking_calls", 65).traffic["MPI_Allreduce"].largest < KIB


def test_a_blocking_reduction_is_the_mpis_own_on_one_host_alone(mpi, build):
    apart = {"before": [build.target("tests/harness/libown_host.so")], "env": {"SLUICE_GPU": "off"}}
    assert run(mpi, "blocking_calls", 3).traffic["MPI_Allreduce"].largest > LIMIT // 2
    assert run(mpi, "blocking_calls", 3, **apart).traffic["MPI_Allreduce"].largest < KIB


def test_among_many_ranks_short_pieces_are_merged(mpi):
    program = mpi.compile(Path(__file__).with_name("short_pieces.c"))
    result = mpi.run(program, 19, limit=256, transport=Transport(256)).check()
    assert (result.stdout, result.sluice_lines) == ("finished\n", [])


def test_a_persistent_collective_lets_go_of_its_datatype(mpi):
    if mpi.name != "debian-mpich":
        pytest.skip("only Debian's MPICH is known to report the datatypes that are left")
    assert "leaked" not in run(mpi, "persistent_scatter", 2).stderr
