"""What a rank says and writes when it is ended before MPI_Finalize, with no `sluice`."""

import json
import re
import signal
from itertools import chain

import pytest
from harness import Transport

PROGRAM, RANKS = "endings.cpp", 2
SETTINGS = {"SLUICE_EXPLAIN_CRASHES": "on"}
CEILING = 1 << 20
MPI_ERR_RANK = 6
SENDER_FAILS = {1: "unset TRANSPORT_JUDGE_ROOM"}


def said_by(result):
    result.check_failure("")
    return "\n".join(result.sluice_lines)


def test_a_transport_that_ends_the_rank_is_explained_and_the_limit_cures_it(run, run_to_status):
    options = {"only": SENDER_FAILS, "transport": Transport(CEILING)}
    result, status = run_to_status("grow", **options)
    said = said_by(result)
    assert "ended by an exit in MPI_Send" in said and "of 1638400 bytes to rank 1" in said
    assert re.search(r"at solver::exchange\(int, int\) \(\S+endings.cpp:\d+\)", said)
    assert "as 409600 bytes have passed" in said
    assert status == run_to_status("grow", sluice=False, **options)[1]
    run("grow", limit=re.search(r"Try SLUICE_LIMIT=(\w+)", said)[1], **options).check()


def test_a_time_limit_in_a_young_transfer_blames_no_size(run):
    said = said_by(run("grow_until_terminated", SENDER_FAILS, transport=Transport(CEILING, "hang")))
    assert "ended by SIGTERM in MPI_Send" in said and "of 1638400 bytes to rank 1" in said
    assert said.count("the job ended") == 1 and "SLUICE_LIMIT" not in said


def test_a_wait_names_the_message_that_is_unfinished(run):
    said = said_by(run("wait_until_terminated"))
    assert "ended by SIGTERM in MPI_Wait" in said and "MPI_Issend of 409600 bytes to rank 1" in said


def test_a_time_limit_on_healthy_ranks_is_one_remark(run):
    said = said_by(run("healthy_until_terminated", ranks=6))
    assert said.count("the job ended") == 1 and "SIGTERM in MPI_Barrier" in said
    assert "SLUICE_LIMIT" not in said


def test_a_fatal_error_is_placed_and_the_mpi_has_its_say(run):
    result = run("fatal_error")
    said = said_by(result)
    assert "MPI_Send of 12 bytes to rank 99" in said
    assert "solver::fatal_error" in said and "SLUICE_LIMIT" not in said
    assert result.returncode % 128 == MPI_ERR_RANK, result
    # Now and then a launcher drops or garbles the MPI's words, bare too.
    tries = chain([result], (run("fatal_error") for _ in range(5)))
    assert any(re.search("(?i)invalid rank|MPI_ERR_RANK", job.stderr) for job in tries)


@pytest.mark.parametrize(("handler", "expected"), [("exits", 7), ("raises", 128 + signal.SIGTERM)])
def test_the_programs_handler_runs_and_decides_the_status(run_to_status, handler, expected):
    result, status = run_to_status(
        "grow_until_terminated",
        {1: "unset TRANSPORT_JUDGE_ROOM HANDLER; trap '' TERM"},
        env={"HANDLER": handler},
        transport=Transport(CEILING, "hang"),
    )
    assert "ended by SIGTERM in MPI_Send" in said_by(result)
    assert "handler ran" in result.stderr and status == expected


@pytest.mark.parametrize(
    ("scenario", "env"), [("terminate", {"HANDLER": "goes on"}), ("chain_and_go_on", {})]
)
def test_a_program_that_outlives_sigterm_still_does(run, scenario, env):
    assert run(scenario, env=env).check().sluice_lines == []


@pytest.mark.parametrize("scenario", ["abort", "exit", "terminate"])
def test_an_ending_outside_any_call_draws_no_word(run, scenario):
    assert said_by(run(scenario)) == ""


def test_it_is_silent_unless_asked(run):
    assert said_by(run("fatal_error", env={"SLUICE_EXPLAIN_CRASHES": ""})) == ""


def sizes_in(report):
    return {size["call"]: size["largest_bytes"] for size in report["sizes"]}


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("abort", "MPI_Abort"),
        ("exit", "an exit"),
        ("terminate", "SIGTERM"),
        ("interrupt", "SIGINT"),
        ("fault", "SIGSEGV"),
    ],
)
def test_a_partial_report_is_written(run, tmp_path, scenario, cause, build):
    if scenario == "fault" and build.sanitizer_flags:
        pytest.skip("the sanitizers end a process at its first fault")
    env = {"SLUICE_REPORT": "report.json", "SLUICE_EXPLAIN_CRASHES": ""}
    said_by(run(scenario, env=env, cwd=tmp_path))
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["format"], report["partial"], report["written_after"]) == (1, True, cause)
    assert sizes_in(report) == {"MPI_Send": 1638400, "MPI_Bcast": 12}


def test_a_report_lists_each_sites_largest_message_though_none_was_split(run, tmp_path):
    run("grow", env={"SLUICE_REPORT": "report.json"}, cwd=tmp_path).check()
    report = json.loads((tmp_path / "report.json").read_text())
    assert not report["partial"] and report["calls"] == []
    assert sizes_in(report) == {"MPI_Send": 1638400, "MPI_Bcast": 12}
    assert "endings.cpp:" in report["sizes"][0]["source"]
