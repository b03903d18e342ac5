"""The other tests prove nothing unless the stand-in transport really fails a bare MPI."""

from pathlib import Path

import pytest
from harness import Calls, Transport


@pytest.fixture
def send(mpi):
    program = mpi.compile(Path(__file__).with_name("send.c"))
    return lambda size, **options: mpi.run([program, str(size)], sluice=False, **options)


def test_a_message_at_the_ceiling_passes_and_is_counted(send):
    result = send(1000, transport=Transport(1000)).check()
    assert result.traffic == {"MPI_Send": Calls(1, 1000), "MPI_Recv": Calls(1, 0)}


def test_one_byte_more_is_refused(send):
    # The launcher of MPICH 5 at times misses the death of a rank.
    result = send(1001, transport=Transport(1000), timeout=10)
    assert not result.ok and "transport: refused MPI_Send: 1001 bytes" in result.stderr, result


def test_a_hung_job_is_ended(send):
    result = send(1001, transport=Transport(1000, "hang"), timeout=3)
    assert result.timed_out and "transport: hanging in MPI_Send" in result.stderr, result


def test_a_rank_that_hangs_after_announcing_an_abort_has_hung(mpi):
    script = "echo 'Abort(1) on node 0 (rank 0 in comm 0)' >&2; exec sleep 60"
    result = mpi.run(["sh", "-c", script], 1, sluice=False, timeout=2)
    assert result.timed_out and "Abort(1)" in result.stderr, result
