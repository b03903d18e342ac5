"""Seeded jobs, each with its one right verdict, at default settings and read from outside.

No answer on the way may blame a size that is innocent, and the limit that is named must cure.
"""

import os
import random
import re
import signal
import time
from pathlib import Path

import pytest
from harness import Transport, execute
from watched_job import WatchedJob

CEILING = 500_000
SIZE = re.compile("SLUICE_LIMIT|likely cause")
CIRCLE = "in a circle"

HEALTHY = {
    "busy": "the job is moving, and looks healthy",
    "slow_gather": r"rank 2 has not entered this MPI_Gather.* \(now outside MPI\)",
    "slow_root": r"rank 0 has not entered this MPI_Bcast \(now outside MPI\)",
    "slow_receiver": "rank 1 waits for rank 0 to receive, but that rank is outside MPI",
}
MISTAKES = {
    "unsafe_ring": "ranks 0-3 wait for each other in a circle.*\n.*Post the receives first",
    "wrong_tag": "the tags differ. Rank 0 .* to rank 1, tag 7.\n.* from rank 0, tag 8",
    "wrong_tag_in_halo": "the tags differ. Rank 2 .* to rank 3, tag 9.\n.* from rank 2, tag 1",
    "wrong_tag_in_small_halo": "ranks 2-3 have not entered this MPI_Barrier .now in MPI_Waitall",
    "wrong_order": "rank 2 called MPI_Bcast where rank . called MPI_Allreduce",
    "wrong_root": "the roots of this MPI_Bcast differ",
    "wrong_communicator": 'rank 2 has not entered .* on another communicator, "copy"',
    "absent_from_row": r"rank 3 has not entered this MPI_Allreduce \(now outside MPI\)",
    "one_receive_too_many": "rank 0 waits for a message from any rank, and none",
    "skipped_fence": r"rank 1 has not entered this MPI_Win_fence .now in MPI_Barrier.*\n.*circle",
    "kept_lock": "rank 2 waits in MPI_Win_.* while rank 1 holds a lock on the window of rank 0",
    "skipped_write": r"rank 3 has not entered this MPI_File_write_at_all \(now in MPI_Barrier\)",
}
# What the last word must say. A verdict on these depends on who was killed when.
ENDINGS = {
    "truncation": "rank 1 on .*: in MPI_Recv",
    "killed_peer": r"rank 2 on .*: outside MPI[\s\S]*ranks 0-1,3: in MPI_Allreduce",
    "exiting_peer": "Verdict: rank 2 left by an exit, before MPI_Finalize",
}
SIZES = {
    "growing": "both ends are in the MPI_Send of 1048576 bytes to rank 1",
    "after_alltoall": "Try SLUICE_LIMIT=64KiB, as 100000 bytes have passed",
    "after_wildcard": "both ends are in the MPI_Send of 1048576 bytes to rank 1",
    "large_halo": "is inside the MPI_Issend of 1048576 bytes",
    "large_sum": "every rank has entered the MPI_Allreduce of 1048576 bytes",
}


@pytest.fixture
def start(mpi, build, tmp_path):
    if build.sanitizer_flags or build.arch:
        pytest.skip("the command preloads no sanitizer, and is not emulated")
    if not mpi.name.startswith("debian"):
        pytest.skip("the records are the same on every MPI of a family")
    program = mpi.compile(Path(__file__).with_name("seeded.cpp"))
    return lambda scenario, **options: WatchedJob(mpi, [program, scenario], 4, tmp_path, **options)


def verdict_in(answer):
    return answer.partition("Verdict: ")[2]


@pytest.mark.parametrize("scenario", HEALTHY | MISTAKES)
def test_a_job_whose_sizes_are_innocent(start, mpi, scenario):
    if scenario == "wrong_order" and mpi.family != "openmpi":
        pytest.skip("MPICH may take one call's message for the other's, and abort")
    expected = (HEALTHY | MISTAKES)[scenario]
    with start(scenario) as job:
        answers = job.answers_until(lambda answer: re.search(expected, verdict_in(answer)))
        answers.append(job.end())
    for answer in answers:
        assert not SIZE.search(answer), answer
        assert scenario in MISTAKES or not re.search(f"{CIRCLE}|differ", answer), answer


@pytest.mark.parametrize("scenario", ENDINGS)
def test_an_ending_whose_sizes_are_innocent(start, scenario):
    with start(scenario) as job:
        said = job.last_word()
    assert re.search(ENDINGS[scenario], said) and not SIZE.search(said), said


@pytest.mark.parametrize("scenario", SIZES)
def test_a_hang_by_size_gets_a_limit_that_cures_it(start, mpi, scenario):
    if mpi.family == "openmpi" and scenario != "growing":
        pytest.skip("each of these takes seconds, and the MPI plays no part")
    transport = Transport(CEILING, "hang")
    with start(scenario, transport=transport) as job:
        verdict = verdict_in(job.answers_until(SIZE.search)[-1])
        last_word = job.end()
    assert SIZES[scenario] in verdict and SIZES[scenario] in last_word, (verdict, last_word)
    limit = re.search(r"Try SLUICE_LIMIT=(\w+)", verdict)[1]
    with start(scenario, transport=transport, env={"SLUICE_LIMIT": limit}) as job:
        assert (job.last_word(), job.process.returncode) == ("", 0)


def test_a_transport_that_ends_a_rank_gets_a_limit_too(start):
    """Now and then the sender fails before its receiver has arrived, and that proves nothing."""
    for _ in range(10):
        with start("growing", transport=Transport(CEILING)) as job:
            said = job.last_word()
        assert "rank 0: MPI_Send of 1048576 bytes to rank 1, tag 0" in said, said
        assert re.search(r"at solver::\S+\(.*seeded.cpp:\d+\)", said), said
        if SIZE.search(said):
            break
    assert "Try SLUICE_LIMIT=256KiB, as 262144 bytes have passed" in said


def test_an_error_that_the_mpi_returns_gets_a_limit_too(start, first_mpi_only):
    with start("growing", transport=Transport(CEILING, "error")) as job:
        verdict = verdict_in(job.answers_until(SIZE.search)[-1])
    assert "the MPI returned an error to rank 0 in the MPI_Send of 1048576 bytes" in verdict
    assert "Try SLUICE_LIMIT=256KiB" in verdict


def test_a_host_that_kills_for_memory_is_named(start, tmp_path, first_mpi_only):
    """The job sees a count of such kills that keeps rising."""
    counts = tmp_path / "vmstat"
    counts.touch()
    script = 'mount --bind "$0" /proc/vmstat && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, counts]
    if not execute([*prefix, "true"]).ok:
        pytest.skip("this user may not mount")
    with start("killed_in_reduction", prefix=prefix) as job:
        for kills in range(900):
            if job.process.poll() is not None:
                break
            counts.write_text(f"pgfault 1\noom_kill {kills}\n")
            time.sleep(0.1)
        verdict = verdict_in(job.last_word())
    assert "this host ran out of memory" in verdict and "SLUICE_LIMIT=32MiB" in verdict, verdict


def test_a_rank_that_is_killed_in_a_large_reduction_is_told_of_temporaries(start):
    with start("killed_in_reduction") as job:
        said = job.last_word()
    assert "MPI_Allreduce of 41943040 bytes" in said, said
    assert "out of memory for the MPI's temporaries" in said and "SLUICE_LIMIT=32MiB" in said, said


def test_a_record_that_was_scribbled_on_is_read_without_harm(start, build, first_mpi_only):
    place, kept = 1 << 16, 24  # The process, the job and the rank stay as they are.
    with start("slow_root") as job:
        job.answers_until(lambda answer: "Verdict" in answer)
        environment = Path(f"/proc/{job.process.pid}/environ").read_text()
        with open(re.search("_SLUICE_RECORDS=([^:]+)", environment)[1], "r+b") as records:
            for rank, values in enumerate([range(256), [0, 1, 2], [0, 0, 0, 27, 255]], 1):
                records.seek(rank * place + kept)
                records.write(bytes(random.Random(rank).choices(values, k=place - kept)))
        result = execute([build.wrapper, "where", f"--pid={job.process.pid}"]).check()
    assert "a job of 4 ranks" in result.stdout and "\x1b" not in result.stdout


def test_a_rank_that_a_debugger_has_stopped_explains_the_wait(start, first_mpi_only):
    with start("growing", transport=Transport(CEILING, "hang")) as job:
        answer = job.answers_until(lambda answer: "MPI_Send of 1048576" in answer)[-1]
        sender = int(re.search(r"with process (\d+)", answer)[1])
        os.kill(sender, signal.SIGSTOP)
        answer = job.answers_until(
            lambda answer: re.search(r"in MPI_Recv.* ([6-9]|\d\d) s", answer)
        )[-1]
        os.kill(sender, signal.SIGCONT)
    assert "rank 0, which is stopped by a signal" in answer and not SIZE.search(answer), answer


def test_following_all_calls_finds_the_tag_of_a_small_message(start):
    with start("wrong_tag_in_small_halo", env={"SLUICE_WATCHDOG": "1h"}) as job:
        answer = job.answers_until(lambda answer: "the tags differ" in answer)[-1]
    assert "rank 2: MPI_Issend of 8 bytes to rank 3, tag 9" in answer


def test_an_end_that_is_not_seen_is_not_judged(start, build):
    """The answer of rank 1 is withheld, as if it were on another host."""
    with start("growing", transport=Transport(CEILING, "hang")) as job:
        job.answers_until(lambda answer: "both ends are in" in answer)
        answer = job.where("sh", "-c", "\"$@\" | grep -v '^[-0-9]*,1,4,'", "sh")
    assert "rank 1: not seen from here" in answer and not SIZE.search(answer), answer
    assert re.search("other end .* is not known.\n.*`sluice where LAUNCHER", answer), answer


def test_a_job_is_chosen_by_its_batch_id(start, build):
    with start("slow_root", env={"PBS_JOBID": "9931.server"}) as job:
        job.answers_until(lambda answer: "Verdict" in answer)
        assert execute([build.wrapper, "where", "--job", "9931"]).stdout.count("a job of 4") == 1
        execute([build.wrapper, "where", "--job=993"]).check_failure("no rank was found")
    execute([build.wrapper, "where", "--pid=$(id)"]).check_failure("is not an ID")
