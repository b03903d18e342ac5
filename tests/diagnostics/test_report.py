"""SLUICE_REPORT, SLUICE_LOG, SLUICE_CHECK, and messages that come once for the job."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import INVALID_COUNT, Transport, execute

PROGRAM, RANKS = "calls.cpp", 3


def counts(entry):
    return [entry[key] for key in ("split", "staged", "repaired", "largest_bytes")]


def test_one_table_for_the_job_is_gathered_under_the_limit(run):
    result = run("large", limit=256, env={"SLUICE_REPORT": "summary"}, transport=Transport(256))
    table = "\n".join(result.check().sluice_lines)
    assert table.count("report for 3 ranks at a limit of 256 bytes") == 1
    assert re.search(r"MPI_Bcast +6 +0 +0 +20000\n.*6 from solver::share\(int, int\) \(", table)
    assert re.search(r"MPI_Send +1 +0 +0 +4097\n.*1 from solver::pass\(int\) \(", table)


def test_one_rank_may_ask_for_json_and_the_log_agrees_with_it(run, tmp_path):
    only = {2: "export SLUICE_REPORT=report.json"}
    result = run("large", only, limit="4k", env={"SLUICE_LOG": "on"}, cwd=tmp_path).check()
    report = json.loads((tmp_path / "report.json").read_text())
    assert [report[key] for key in ("format", "ranks", "limit", "check")] == [1, 3, 4096, False]
    broadcast, send = report["calls"]
    assert (broadcast["call"], counts(broadcast)) == ("MPI_Bcast", [6, 0, 0, 20000])
    assert (send["call"], counts(send)) == ("MPI_Send", [1, 0, 0, 4097])
    (site,) = send["sites"]
    assert site["site"].startswith("solver::pass(int) (") and counts(site) == counts(send)
    assert len(result.sluice_lines) == 7
    assert result.stderr.count("MPI_Bcast: split 20000 bytes") == 3


def line_of(words, file=PROGRAM):
    lines = Path(__file__).with_name(file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def test_a_site_is_the_programs_line_even_under_a_profiler(mpi, run, tmp_path):
    profiler = mpi.compile(Path(__file__).parents[1] / "ranks/profiler.c", flags=["-shared"])
    env = {"SLUICE_REPORT": "report.json"}
    result = run("large", limit="4k", env=env, before=[profiler], cwd=tmp_path).check()
    assert "profiler: MPI_Send" in result.stdout
    (site,) = json.loads((tmp_path / "report.json").read_text())["calls"][1]["sites"]
    line = f"{PROGRAM}:{line_of('MPI_Send(data, 4097')}"
    assert site["source"].endswith(line)
    file, offset = re.fullmatch(r"solver::pass\(int\) \((.*)\+(0x\w+)\)", site["site"]).groups()
    assert line in execute(["addr2line", "-e", file, offset]).stdout


SCRIPT = """from mpi4py import MPI
def share():
    MPI.COMM_WORLD.Bcast(bytearray(10000))
share()
"""


def test_a_script_gives_its_own_line(mpi, tmp_path):
    has_mpi4py = mpi.family == "openmpi" if mpi.suffix else not mpi.standard_abi
    if not has_mpi4py or not mpi.python.exists():
        pytest.skip("this MPI has no mpi4py")
    (tmp_path / "solve.py").write_text(SCRIPT)
    env = {"SLUICE_REPORT": "report.json"}
    mpi.run([mpi.python, "solve.py"], limit="4k", env=env, cwd=tmp_path).check()
    (site,) = json.loads((tmp_path / "report.json").read_text())["calls"][0]["sites"]
    assert site["site"].startswith("share (") and site["source"].endswith("solve.py:3")


def test_json_takes_any_path(mpi, tmp_path, first_mpi_only):
    program = tmp_path / os.fsdecode(b'a"b\\\n\xff\xc3\xa9')
    shutil.copy(mpi.compile(Path(__file__).with_name(PROGRAM)), program)
    env = {"SLUICE_REPORT": "report.json"}
    mpi.run([program, "large"], RANKS, limit="4k", env=env, cwd=tmp_path).check()
    report = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))
    assert 'a"b\\\n\xff\xe9+0x' in report["calls"][0]["sites"][0]["site"]


def test_repairs_are_counted(run):
    result = run("wrapped_count", env={"SLUICE_REPORT": "summary", "SLUICE_UNWRAP": "all"})
    assert re.search(r"MPI_Send +0 +0 +3 ", result.check().stderr)
    assert re.search(r"MPI_Send at .*: an int has overflowed already", result.stderr)


def test_an_unwritable_path_is_named_and_the_report_printed(run, tmp_path):
    path = tmp_path / "missing" / "report.json"
    result = run("small", env={"SLUICE_REPORT": str(path)}).check()
    assert result.stderr.count(f"cannot write the report to {path}: No such file") == 1
    assert "no call was split, staged or repaired" in result.stderr


def test_a_misspelt_report_stops_the_job_at_its_start(run):
    result = run("small", env={"SLUICE_REPORT": "sumary"})
    assert "finished" not in result.check_failure("SLUICE_REPORT=sumary").stdout
    assert result.stderr.count("SLUICE_REPORT=sumary is not valid") == 1


def test_a_check_on_one_rank_changes_no_call_on_any(run):
    only = {1: "export SLUICE_CHECK=on SLUICE_REPORT=summary"}
    result = run("large", only, limit="4k", transport=Transport()).check()
    bare = run("large", sluice=False, transport=Transport()).check()
    for call in ("MPI_Bcast", "MPI_Send"):
        assert result.traffic[call] == bare.traffic[call]
    said = "\n".join(result.sluice_lines)
    assert len(re.findall(r"MPI_Bcast: would split 10000 bytes.*\n.*from solver::share", said)) == 1
    assert said.count("MPI_Send: would split 4097 bytes at a limit of 4096") == 1
    assert said.count("MPI_Bcast: would split 20000 bytes") == 1  # It has doubled.
    assert said.count("would split") == 3
    assert "(a check: no call was changed)" in said and re.search(r"MPI_Bcast +6 ", said)


def test_a_check_counts_what_the_engine_splits(run, tmp_path):
    def splits(check):
        env = {"SLUICE_REPORT": "report.json", "SLUICE_CHECK": check}
        run("borderline", limit="4k", env=env, cwd=tmp_path).check()
        calls = json.loads((tmp_path / "report.json").read_text())["calls"]
        return {call["call"]: call["split"] for call in calls}

    assert splits("on") == splits("off") == {"MPI_Alltoall": 3, "MPI_Bcast": 6, "MPI_Send": 2}


def test_a_check_speaks_before_the_call_fails(run):
    env = {"SLUICE_CHECK": "on", "SLUICE_UNWRAP": "all"}
    result = run("wrapped_count", env=env).check_failure(INVALID_COUNT)
    assert result.stderr.count("which Sluice would repair to 3221225472") == 1
    result = run("wrapped_displacements", env=env, transport=Transport(1 << 20), timeout=15)
    assert "MPI_Gatherv: would repair displacements that wrapped" in result.stderr


def test_a_check_never_shortens_a_count_that_the_mpi_cannot_take(mpi, run):
    result = run("large_count", ranks=1, env={"SLUICE_CHECK": "on"})
    assert result.ok == ("MPI_Send_c" in mpi.symbols)
    assert result.ok != ("cannot take a count of 3221225472" in result.stderr)


def check_explained_once(result):
    said = "\n".join(result.sluice_lines)
    assert said.count("MPI_Send: negative count") == 1 and not result.timed_out, result
    assert "solver::negative(int)" in said


@pytest.mark.parametrize("scenario", ["negative", "negative_survived"])
def test_a_negative_count_on_every_rank_is_explained_once(run, scenario):
    result = run(scenario)
    check_explained_once(result)
    if scenario == "negative":
        result.check_failure(INVALID_COUNT)
    else:
        result.check()


def test_the_explanation_is_not_lost_when_the_first_rank_is_outside_mpi(run, first_mpi_only):
    check_explained_once(run("negative_unheard", env={"SLUICE_PROGRESS_THREAD": "off"}))


def test_one_rank_says_that_another_runs_without_sluice(run):
    result = run("small", {2: "unset LD_PRELOAD"}, env={"SLUICE_START_TIMEOUT": "1s"})
    result.check_failure("some ranks run without Sluice")
    assert result.stderr.count("some ranks run without Sluice") == 1, result


def test_the_log_is_not_written_through_a_link(run, tmp_path, first_mpi_only):
    target, link = tmp_path / "results", tmp_path / "log"
    target.write_text("precious")
    link.symlink_to(target)
    result = run("large", limit="4k", env={"SLUICE_LOG": "on", "SLUICE_LOG_FILE": str(link)})
    assert f"cannot write to {link}: it is a symbolic link" in result.check().stderr
    assert target.read_text() == "precious" and "MPI_Bcast: split" in result.stderr
