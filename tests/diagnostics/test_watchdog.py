import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Transport

PROGRAM, RANKS = "hangs.cpp", 2


def reports(stderr, rank, call):
    """The watchdog's reports on one call, each as one string."""
    blocks = re.split(r"(?m)^(?=sluice: (?:rank|pid) \d+ on )", stderr)
    heading = rf"sluice: rank {rank} on \S+: stuck for .* in {call}\b"
    return [block for block in blocks if re.match(heading, block)]


@pytest.fixture
def stuck_in(run, tmp_path):
    """Lets a job hang until each rank has reported its call, and returns those reports."""

    def stuck_in(scenario, calls, **options):
        logs = [tmp_path / f"{rank}.log" for rank in range(RANKS)]
        for log in logs:
            log.touch()
        only = {rank: f"echo $$ >{log}.pid; exec 2>{log}" for rank, log in enumerate(logs)}

        def found():
            return [reports(logs[rank].read_text(), rank, call) for rank, call in calls.items()]

        with ThreadPoolExecutor() as pool:
            job = pool.submit(run, scenario, only, env={"SLUICE_WATCHDOG": "300ms"}, **options)
            while not job.done() and not all(found()):
                time.sleep(0.05)
            assert all(found()), (job.result(), [log.read_text() for log in logs])
            os.kill(int((tmp_path / "0.log.pid").read_text()), signal.SIGKILL)
        return [blocks[-1] for blocks in found()]

    return stuck_in


def test_a_small_receive_and_a_barrier(stuck_in):
    receiver, other = stuck_in("receive_halo", {0: "MPI_Recv", 1: "MPI_Barrier"})
    assert re.search(
        r"stuck for 300 ms in MPI_Recv\(buf=0x\w+, count=3, type=<8 bytes>, source=0, tag=7, "
        r'comm=0x\w+\) as rank 1 of 2 in "grid"',
        receiver,
    )
    assert "0 of up to 24 bytes done" in receiver
    assert "no other split operation is pending" in receiver
    assert "no matching message has come from rank 0" in receiver
    assert re.search(r"#\d+ solver::receive_halo\(int\) \(", receiver)
    assert "in MPI_Barrier(comm=MPI_COMM_WORLD)" in other
    assert "another rank has not reached this call" in other


def test_a_wait_names_its_request_and_what_is_pending(stuck_in):
    waiter, other = stuck_in("wait_and_fence", {0: "MPI_Wait", 1: "MPI_Win_fence"}, limit="64k")
    assert re.search(
        r"MPI_Wait\n.*its requests:\n.*MPI_Irecv.*source=MPI_ANY_SOURCE, tag=9", waiter
    )
    assert re.search(
        r"pending split operations:\n.*MPI_Isend.*dest=1, tag=5.*: \d+ of 1048572", waiter
    )
    assert "the matching call on this window" in other


def test_a_transport_that_hangs_on_a_whole_message(stuck_in):
    (sender,) = stuck_in("send_large", {0: "MPI_Send"}, transport=Transport(1000, "hang"))
    assert "0 of 1048576 bytes done (not split)" in sender
    assert "try a SLUICE_LIMIT below 1048576" in sender


def test_a_transport_that_hangs_while_the_engine_is_locked(stuck_in):
    transport = Transport(1000, "hang")
    (sender,) = stuck_in("send_large", {0: "MPI_Send"}, limit="64k", transport=transport)
    assert "0 of 1048576 bytes done\n" in sender
    assert "try a SLUICE_LIMIT below 65536" in sender


def test_a_split_call_that_stalls_half_way(stuck_in):
    (receiver,) = stuck_in("broadcast_half", {1: "MPI_Bcast"}, limit="64k")
    assert "524288 of 1048576 bytes done" in receiver
    assert "began and then stalled" in receiver


def test_the_abort_ends_the_job(run):
    result = run("receive_halo", env={"SLUICE_WATCHDOG": "500ms", "SLUICE_WATCHDOG_ABORT": "on"})
    result.check_failure("ending the job, as SLUICE_WATCHDOG_ABORT asks")
    assert "stuck for 500 ms" in result.stderr


def test_a_call_is_reported_once_and_goes_on_and_time_outside_mpi_is_no_hang(run, first_mpi_only):
    result = run("late_partner", limit="64k", env={"SLUICE_WATCHDOG": "300ms"}).check()
    assert len(reports(result.stderr, 0, "MPI_Send")) == 1
    assert reports(result.stderr, 1, "MPI_Ibarrier") == []
    assert "finished" in result.stdout


def test_a_healthy_job_prints_nothing(run):
    assert run("send_large", limit="64k", env={"SLUICE_WATCHDOG": "50s"}).check().sluice_lines == []
