"""One report for a hung job: from the watchdog, and from `sluice where`."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Transport, execute

PROGRAM, RANKS = "hangs.cpp", 2
SCREEN = 24


def starts_slowly(mpi):
    """The watchdog sees MPI_Init too, which takes seconds on conda-forge's Open MPI."""
    return mpi.family == "openmpi" and not mpi.name.startswith("debian")


@pytest.fixture
def env(tmp_path):
    return {"HOME": str(tmp_path), "STARTED": str(tmp_path / "started"), "CULPRIT": "1"}


@pytest.fixture
def watched(run, env, mpi, tmp_path):
    """Returns the job's one report, after which the watchdog has ended it."""

    shortest = "5s" if starts_slowly(mpi) else "1s"

    def watched(scenario, patience=shortest, **options):
        settings = {"SLUICE_WATCHDOG": patience, "SLUICE_WATCHDOG_ABORT": "on"}
        result = run(scenario, env=env | settings, **options)
        result.check_failure("ending the job, as SLUICE_WATCHDOG_ABORT asks")
        assert result.stderr.count("Where the job stands") == 1, result
        assert len(result.sluice_lines) <= SCREEN, result
        assert not list(tmp_path.glob(".sluice-*")) and "woken" not in result.stdout
        return "\n".join(result.sluice_lines)

    return watched


def test_32_ranks_are_merged_and_the_absent_one_is_named(watched, env, mpi, request, tmp_path):
    if not mpi.name.startswith("debian"):
        pytest.skip("32 ranks are slow to start")
    culprit = random.Random(f"{request.config.option.seed} {mpi.name}").randrange(2, 30)
    env |= {"CULPRIT": str(culprit), "SLUICE_REPORT": str(tmp_path / "report.json")}
    said = watched("absent", "6s", ranks=32, timeout=150)
    assert f"ranks 0-{culprit - 1},{culprit + 1}-31: in MPI_Allreduce" in said
    assert re.search(r"at solver::add_up\(.*hangs.cpp:\d+\) < solver::absent", said)
    assert f"rank {culprit} has not entered this MPI_Allreduce (now outside MPI)" in said
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["partial"] and report["written_after"] == "the watchdog"
    assert report["counted_ranks"] == "0-31"


def test_ranks_of_another_communicator_are_named_as_in_the_world(watched, env):
    env["CULPRIT"] = "3"
    said = watched("absent_from_half", ranks=4)
    assert "rank 3 has not entered this MPI_Allreduce (now in MPI_Finalize)" in said
    assert re.search(r'rank 1: MPI_Allreduce of 4 bytes, on "half"', said)


def test_a_rank_that_waits_for_one_in_a_collective(watched):
    said = watched("wrong_collective", ranks=3)
    assert "rank 1 has not entered this MPI_Allreduce (now in MPI_Recv)" in said
    assert "in a circle: 0 (MPI_Allreduce) -> 1 (MPI_Recv) -> 0" in said
    assert "rank 1: MPI_Recv of up to 24 bytes from rank 0, tag 7" in said


def test_a_circle(watched):
    said = watched("ring_of_sends", ranks=3)
    assert "ranks 0-2 wait for each other in a circle" in said and "MPI_Sendrecv" in said


def test_a_request_that_is_complete_takes_no_blame(watched):
    said = watched("one_of_two_sent", ranks=3)
    assert "rank 0 waits for rank 2 to send, but that rank is in MPI_Finalize" in said
    assert "waits for rank 1" not in said


def test_loops_around_test_and_iprobe(watched):
    said = watched("polling")
    assert "in a loop around MPI_Test" in said and "in a loop around MPI_Iprobe" in said
    assert "rank 0: MPI_Irecv of up to 8 bytes from rank 1, tag 3" in said


def test_a_transport_that_hangs_is_blamed_with_a_limit_that_cures_it(watched, run, env):
    transport = Transport(500_000, "hang")
    only = {1: "unset TRANSPORT_JUDGE_ROOM"}
    said = watched("growing", ranks=3, only=only, transport=transport)
    assert "both ends are in the MPI_Send of 1048576 bytes to rank 1" in said
    assert "Try SLUICE_LIMIT=256KiB" in said
    run("growing", ranks=3, env=env, limit="256KiB", transport=transport).check()


def test_a_transport_that_hangs_while_the_engine_is_locked(watched):
    said = watched("send_large", limit="64k", transport=Transport(1000, "hang"))
    assert "both ends are in the MPI_Send" in said and "Try SLUICE_LIMIT=16KiB" in said


def test_a_split_call_that_stalls_half_way(watched):
    said = watched("broadcast_half", limit="64k")
    assert "amounts of this MPI_Bcast differ: 1048576 bytes on rank 1, and 524288" in said


def test_a_call_is_reported_once_and_goes_on(run, env, mpi, first_mpi_only):
    if starts_slowly(mpi):
        pytest.skip("MPI_Init takes longer than the watchdog waits")
    result = run("late_partner", env=env | {"SLUICE_WATCHDOG": "1s"}).check()
    assert result.stderr.count("Where the job stands") == 1
    assert "rank 0 waits for rank 1 to receive, but that rank is outside MPI" in result.stderr
    assert result.stdout == "finished\n"


@pytest.mark.parametrize(
    ("scenario", "patience"),
    [("send_large", "50s"), ("send_large", "0"), ("computing_between_polls", "1s")],
)
def test_a_healthy_job_prints_nothing(run, env, mpi, scenario, patience):
    if patience == "1s" and starts_slowly(mpi):
        pytest.skip("MPI_Init takes longer")
    result = run(scenario, limit="64k", env=env | {"SLUICE_WATCHDOG": patience}).check()
    assert result.sluice_lines == []


@pytest.fixture
def asked(run, env, build, tmp_path):
    """Returns what `sluice where` says of a preloaded job, once that includes the words."""

    def asked(scenario, words, **options):
        with ThreadPoolExecutor() as pool:
            job = pool.submit(run, scenario, {0: f"echo $$ >{tmp_path}/pid"}, env=env, **options)
            said = ""
            while not job.done() and words not in said:
                time.sleep(0.2)
                if (tmp_path / "started").exists():
                    chosen = f"--pid={(tmp_path / 'pid').read_text().strip()}"
                    said = execute([build.wrapper, "where", chosen]).stdout
            execute(["sh", "-c", f"kill -9 $(cat {tmp_path}/pid)"])
        assert words in said and "woken" not in job.result().stdout, said
        return said

    return asked


def test_asking_names_the_absent_rank_and_lets_it_sleep(asked):
    said = asked("absent", "rank 1 has not entered this MPI_Allreduce", ranks=3)
    assert "ranks 0,2: in MPI_Allreduce" in said and "solver::add_up" in said


def test_asking_finds_loops(asked):
    assert "circle" not in asked("polling", "in a loop around MPI_Iprobe")


def test_asking_no_job_says_so(build):
    execute([build.wrapper, "where", "true"]).check_failure("no rank was found")
