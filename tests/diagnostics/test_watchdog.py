import re

from harness import Transport

PROGRAM, RANKS = "hangs.cpp", 2
ABORTING = {"SLUICE_WATCHDOG": "1s", "SLUICE_WATCHDOG_ABORT": "on"}


def reports(result, rank):
    """The watchdog's reports from one rank, each as one string."""
    blocks = re.split(r"(?m)^(?=sluice: (?:rank|pid) \d+ on )", "\n".join(result.sluice_lines))
    return [block for block in blocks if re.match(rf"sluice: rank {rank} on \S+: stuck", block)]


def last_reports(result):
    assert not result.timed_out and result.returncode != 0, result
    assert "as SLUICE_WATCHDOG_ABORT asks" in result.stderr, result
    return [(reports(result, rank) or [""])[-1] for rank in range(RANKS)]


def test_a_small_receive_and_a_barrier(run):
    receiver, other = last_reports(run("receive_halo", env=ABORTING))
    assert re.search(
        r"stuck for 1 s in MPI_Recv\(buf=0x\w+, count=3, type=<8 bytes>, source=0, tag=7, "
        r'comm=0x\w+\) as rank 1 of 2 in "grid"',
        receiver,
    )
    assert "0 of up to 24 bytes done" in receiver
    assert "no split operation is pending" in receiver
    assert "no matching message has come from rank 0" in receiver
    assert re.search(r"#\d+ solver::receive_halo\(int\) \(", receiver)
    assert "in MPI_Barrier(comm=MPI_COMM_WORLD)" in other
    assert "another rank has not reached this call" in other


def test_a_wait_names_its_request_and_what_is_pending(run):
    waiter, other = last_reports(run("wait_and_fence", limit="64k", env=ABORTING))
    assert re.search(
        r"MPI_Wait\n.*its requests:\n.*MPI_Irecv.*source=MPI_ANY_SOURCE, tag=9", waiter
    )
    assert re.search(
        r"pending split operations:\n.*MPI_Isend.*dest=1, tag=5.*: 0 of 1048572", waiter
    )
    assert "in MPI_Win_fence(" in other


def test_a_transport_that_hangs_on_a_whole_message(run):
    sender, _ = last_reports(run("send_large", transport=Transport(1000, "hang"), env=ABORTING))
    assert "0 of 1048576 bytes done (not split)" in sender
    assert "try a SLUICE_LIMIT below 1048576" in sender


def test_a_transport_that_hangs_while_the_engine_is_locked(run):
    result = run("send_large", limit="64k", transport=Transport(1000, "hang"), env=ABORTING)
    sender, _ = last_reports(result)
    assert "in MPI_Send(" in sender and "0 of 1048576 bytes done\n" in sender
    assert "try a SLUICE_LIMIT below 65536" in sender


def test_a_split_call_that_stalls_half_way(run):
    _, receiver = last_reports(run("broadcast_half", limit="64k", env=ABORTING))
    assert "524288 of 1048576 bytes done" in receiver
    assert "began and then stalled" in receiver


def test_without_the_abort_a_call_is_reported_once_and_goes_on(run):
    result = run("late_partner", limit="64k", env={"SLUICE_WATCHDOG": "300ms"}).check()
    assert sum("in MPI_Send(" in report for report in reports(result, 0)) == 1
    assert "finished" in result.stdout


def test_time_outside_mpi_is_no_hang(run):
    assert run("compute", limit="64k", env={"SLUICE_WATCHDOG": "3s"}).check().sluice_lines == []
