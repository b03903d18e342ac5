"""The traps of the split protocol, over a transport that refuses all above the limit."""

from pathlib import Path

import pytest
from harness import KIB, Transport

HERE = Path(__file__).parent


@pytest.fixture
def run(mpi):
    program = mpi.compile(HERE / "traps.c")

    def run(scenario, ranks=2, **options):
        options = {"limit": 256, "transport": Transport(256)} | options
        result = mpi.run([program, scenario], ranks, **options).check()
        assert (result.stdout, result.sluice_lines) == ("finished\n", [])
        return result

    return run


@pytest.mark.parametrize(
    "scenario",
    [
        "every_length_near_the_limit",
        "many_truncations",
        "unnoticed_truncation",
        "late_receives",
        "unsafe_exchange",
        "probes_among_truncated_markers",
        "thousands_in_reverse",
    ],
)
def test_each_head_gets_its_own_tail(run, scenario):
    assert 0 < run(scenario).largest <= 256


def assert_nothing_was_sent(result, ranks):
    assert "MPI_Isend" not in result.traffic
    assert result.traffic["MPI_Neighbor_alltoall"].count == ranks
    assert result.traffic["MPI_Neighbor_alltoall"].largest == 16 * KIB


def test_neighbour_collectives_are_weighed_by_the_piece(run):
    result = run("pieces_among_many_ranks", 32, limit=32 * KIB, transport=Transport(32 * KIB))
    assert_nothing_was_sent(result, 32)


def test_host_collectives_follow_neither_the_gpu_limit_nor_the_staging_limit(build, run):
    if "libcuda.so.1" not in (build.folder / "build.ninja").read_text():
        pytest.skip("this build cannot stage, so its GPU limit applies to all memory")
    env = {"SLUICE_GPU_LIMIT": "32KiB", "SLUICE_GPU": "stage"}
    result = run("pieces_among_many_ranks", 32, limit=None, transport=Transport(), env=env)
    assert_nothing_was_sent(result, 32)
    for call in ("MPI_Alltoall", "MPI_Allgather", "MPI_Bcast"):
        assert (result.traffic[call].count, result.traffic[call].largest) == (32, 32 * 16 * KIB)
