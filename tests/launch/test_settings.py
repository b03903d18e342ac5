"""Settings on real jobs, and the preload where there is no MPI."""

import json
import re
import shutil
import socket

import pytest
from harness import KIB, Transport, execute


@pytest.mark.parametrize(
    ("spelling", "limit"),
    [
        ("65536", 64 * KIB),
        ("64k", 64 * KIB),
        ("64kIB", 64 * KIB),
        ("0.0001 GB", 100_000),
        ("256", 256),
    ],
)
def test_the_limit_bounds_what_is_forwarded(mpi, exchange, spelling, limit):
    result = mpi.run([exchange, "300000"], limit=spelling, transport=Transport()).check()
    assert (result.largest, result.sluice_lines) == (limit, [])


@pytest.mark.parametrize(
    ("name", "value"),
    [("SLUICE_LIMIT", "64 parsecs"), ("SLUICE_LIMIT", "255"), ("SLUICE_LOG", "loud")],
)
def test_a_bad_value_stops_the_job(mpi, exchange, name, value):
    result = mpi.run(exchange, env={name: value})
    assert result.returncode != 0 and not result.timed_out, result
    assert "0 wrong" not in result.stdout
    complaint = " ".join(result.sluice_lines)
    assert f"{name}={value}" in complaint and f"for example {name}=" in complaint, result


def test_a_misspelt_name_is_corrected_once(mpi, exchange):
    result = mpi.run(exchange, env={"SLUICE_LIMT": "1k"}).check()
    [warning] = result.sluice_lines
    assert "SLUICE_LIMT" in warning and "SLUICE_LIMIT" in warning


@pytest.mark.parametrize("limits", [("1k", "4k"), ("4k", "1k")])
def test_ranks_agree_on_the_smallest_limit(mpi, exchange, limits):
    script = 'rank=${PMI_RANK-$OMPI_COMM_WORLD_RANK}; shift $rank; SLUICE_LIMIT=$1 exec "$0"'
    result = mpi.run(["sh", "-c", script, exchange, *limits], transport=Transport()).check()
    assert result.largest == KIB


@pytest.fixture
def site(installed, tmp_path):
    """A prefix with a file of the site's, and a user's folder of settings."""
    prefix = shutil.copytree(installed, tmp_path / "site")
    (prefix / "etc").mkdir()
    (prefix / "etc/sluice.conf").write_text(
        "SLUICE_LIMIT=2k\nSLUICE_CHUNK=1k\nSLUICE_WATCHDOG=1h\n"
    )
    (tmp_path / "sluice.conf").write_bytes(b"\xef\xbb\xbf# mine\r\nexport sluice_limit = '4k'\r\n")
    return prefix


def test_a_bare_preload_reads_the_files_in_their_order(mpi, exchange, site, tmp_path):
    (tmp_path / "other").write_text("SLUICE_LIMIT=3k")
    user = {"XDG_CONFIG_HOME": str(tmp_path)}
    for env, limit in [
        ({}, 2 * KIB),
        (user, 4 * KIB),
        (user | {"SLUICE_CONFIG": str(tmp_path / "other")}, 3 * KIB),
        (user | {"SLUICE_LIMIT": "5k"}, 5 * KIB),
    ]:
        env = env | {"SLUICE_LOG": "on"}
        result = mpi.run(exchange, sluice=False, behind=[*site.rglob("libsluice.so")], env=env)
        [line] = result.check().sluice_lines
        assert line.endswith(f"at a limit of {limit}")


def test_options_shows_where_each_value_came_from(site, tmp_path):
    env = {"XDG_CONFIG_HOME": str(tmp_path), "SLUICE_WATCHDOG": "off", "SLUICE_GPU": "off"}
    result = execute([site / "bin/sluice", "--gpu=stage", "options"], env=env).check()
    rows = re.findall(r"^SLUICE_(\w+) +(\S+) +(.*)$", result.stdout, re.M)
    assert {
        ("LIMIT", "4k", f"{tmp_path}/sluice.conf:2"),
        ("CHUNK", "1k", f"{site}/etc/sluice.conf:2"),
        ("WATCHDOG", "unset", "the environment"),
        ("GPU", "stage", "the command line"),
        ("LOG", "off", "the default"),
    } <= set(rows)


def test_a_bad_line_stops_only_the_jobs_of_its_author(mpi, exchange, site, tmp_path):
    content = f"SLUICE_LOG=off\nSLUICE_LIMIT=$(touch {tmp_path}/ran)\nSLUICE_GPU=maybe\n"
    for path, env in [
        (site / "etc/sluice.conf", {}),
        (tmp_path / "sluice.conf", {"XDG_CONFIG_HOME": str(tmp_path)}),
    ]:
        path.write_text(content)
        result = mpi.run(exchange, sluice=False, behind=[*site.rglob("libsluice.so")], env=env)
        assert result.ok == (not env) and not result.timed_out, result
        assert result.stderr.count(f"{path}:2: no shell reads this file") == 1
        assert result.stderr.count(f"{path}:3: SLUICE_GPU=maybe is not valid") == 1
    assert not (tmp_path / "ran").exists()


def test_a_named_file_must_exist(sluice):
    result = execute([sluice, "--config=/no/such.conf", "options"])
    result.check_failure("cannot read the settings file /no/such.conf: No such file")


@pytest.mark.parametrize(
    ("line", "is_left_alone"),
    [("SLUICE_DISABLE=1", True), ("SLUICE_EXCLUDE=a, exch*", True), ("SLUICE_EXCLUDE=ex", False)],
)
def test_a_program_can_be_left_alone(mpi, exchange, tmp_path, line, is_left_alone):
    (tmp_path / "sluice.conf").write_text(line)
    env = {"XDG_CONFIG_HOME": str(tmp_path)}
    result = mpi.run(exchange, limit="1k", env=env, transport=Transport()).check()
    assert (result.largest, result.sluice_lines) == (10000 if is_left_alone else KIB, [])
    assert (result.calls == 2) == is_left_alone  # The program's send and its receive.


def test_the_log_and_the_report_take_the_job_host_and_rank(mpi, exchange, tmp_path):
    env = {"SLUICE_LOG": "on", "SLUICE_LOG_FILE": "%j-%h-%r-%%.log", "JOB_ID": "77"}
    env["SLUICE_REPORT"] = "%j.%r.json"
    assert mpi.run(exchange, limit="1k", env=env, cwd=tmp_path).check().sluice_lines == []
    log = f"77-{socket.gethostname()}-0-%.log"
    assert {path.name for path in tmp_path.iterdir()} == {log, "77.0.json", "77.1.json"}
    assert "MPI_Send: split 10000 bytes" in (tmp_path / log).read_text()
    assert "MPI_Send" in (tmp_path / "77.0.json").read_text()
    assert "MPI_Send" not in (tmp_path / "77.1.json").read_text()


@pytest.mark.parametrize(("name", "written"), [("%j.json", "78-2.json"), ("78.json", "78.json")])
def test_a_report_does_not_follow_a_link(mpi, exchange, tmp_path, name, written):
    (tmp_path / "data").write_text("mine")
    (tmp_path / "78.json").symlink_to(tmp_path / "data")
    mpi.run(exchange, env={"SLUICE_REPORT": name, "JOB_ID": "78"}, cwd=tmp_path).check()
    assert (tmp_path / "data").read_text() == "mine"
    assert json.loads((tmp_path / written).read_text())["ranks"] == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [("%j.json", {"78.json": 1000, "78-2.json": 2000}), ("%%j.json", {"%j.json": 2000})],
)
def test_each_step_of_a_batch_job_keeps_its_report(mpi, exchange, tmp_path, name, expected):
    for size in ("1000", "2000"):
        env = {"SLUICE_REPORT": name, "JOB_ID": "78"}
        mpi.run([exchange, size], env=env, cwd=tmp_path).check()
    reports = {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert {name: each["sizes"][0]["largest_bytes"] for name, each in reports.items()} == expected


def test_the_preload_is_inert_without_mpi(sluice, build):
    """Even with a bad setting it says nothing, starts no thread and loads no MPI or back end."""
    report = ["sh", "-c", "ls /proc/$$/task | wc -l; grep -o '[^/]*[.]so[.0-9]*$' /proc/$$/maps"]
    env = {"LD_PRELOAD": str(build.libsluice), "SLUICE_LIMIT": "bad", "SLUICE_LIMT": "1k"}
    bare, preloaded = execute(report).check(), execute(report, env=env).check()
    assert preloaded.stderr == ""
    added = set(preloaded.stdout.split()) - set(bare.stdout.split())
    assert added - {"libdl.so.2", "libpthread.so.0"} == {"libsluice.so"}
