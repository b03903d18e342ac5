"""Counts what reaches the MPI of the host collectives of 32 ranks that have loaded the driver."""

from pathlib import Path

import pytest
from harness import KIB, Transport
from harness.transport import Calls

pytestmark = pytest.mark.usefixtures("standin_only")

RANKS = 32
NEIGHBOURS = Calls(count=RANKS, largest=16 * KIB)


@pytest.fixture
def traffic(mpi, standin_folder):
    def run(**env):
        program = mpi.compile(Path(__file__).with_name("crowd.c"))
        driver = standin_folder / "libcuda.so.1"
        return (
            mpi.run(program, RANKS, env=env, behind=[driver], transport=Transport()).check().traffic
        )

    return run


def sends(traffic):
    return sum(calls.count for name, calls in traffic.items() if "send" in name.lower())


def test_neither_the_gpu_limit_nor_the_staging_limit_splits_them(traffic):
    seen = traffic(SLUICE_GPU="stage", SLUICE_GPU_LIMIT="32k")
    assert seen["MPI_Alltoall"] == Calls(count=RANKS, largest=RANKS * 2 * KIB)
    assert seen["MPI_Gather"] == Calls(count=RANKS, largest=RANKS * 264_000)
    assert seen["MPI_Neighbor_alltoall"] == NEIGHBOURS
    assert sends(seen) == 0


def test_the_host_limit_does_but_weighs_neighbours_by_the_piece(traffic):
    seen = traffic(SLUICE_LIMIT="32k")
    assert sends(seen) >= RANKS * (RANKS - 1)
    assert seen["MPI_Neighbor_alltoall"] == NEIGHBOURS
