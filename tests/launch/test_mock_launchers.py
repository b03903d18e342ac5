"""The launchers that neither Debian nor conda-forge has, played by mock_launcher.py."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from harness import Mpi, execute
from launching import HERE, assert_split, variables


@pytest.fixture(scope="module")
def mpich(build, pytestconfig):
    """A mock behaves the same on every MPI."""
    if pytestconfig.option.no_debian:
        pytest.skip("the mocks start their ranks with Debian's MPICH")
    return Mpi("debian-mpich", build, Path("/usr"), ".mpich")


@pytest.fixture(scope="module")
def exchange(mpich):
    return mpich.compile(HERE / "exchange.c")


@pytest.fixture
def launch(sluice, mpich, tmp_path):
    folder = tmp_path / "pals/1.4/bin"
    folder.mkdir(parents=True)
    for kind in ("mpirun_rsh", "jsrun", "aprun", "mpiexec", "flux"):
        script = f'#!/bin/sh\nexec {sys.executable} {HERE}/mock_launcher.py {kind} "$@"\n'
        (folder / kind).write_text(script)
        (folder / kind).chmod(0o755)
    real = json.dumps([mpich.launcher, mpich.environment | {"HOME": str(tmp_path)}])

    def run(line, *program, limit="1k", **env):
        env |= {"PATH": f"{folder}:/usr/bin:/bin", "REAL_LAUNCHER": real}
        command = [sluice, f"--limit={limit}", "--log", *shlex.split(line), *program]
        return execute(command, env=env).check()

    return run


@pytest.mark.parametrize(
    "line",
    [
        "mpirun_rsh -np 2 localhost localhost",
        "jsrun -n 2",
        "aprun -n 2",
        "mpiexec -n 2 --envnone",
        "flux run -n 2 --env-remove=*",
    ],
)
def test_a_message_is_split(launch, exchange, line):
    assert_split(launch(line, exchange))


@pytest.mark.parametrize(
    ("line", "others_pass"),
    [
        ("mpirun_rsh -np 1 localhost MINE=yes LD_PRELOAD=libm.so.6", False),
        ("mpirun_rsh -n 1 -hostfile hosts LD_PRELOAD=libm.so.6 MINE=yes", False),
        ("mpirun_rsh -export -np=1 MINE=yes LD_PRELOAD=libm.so.6", True),
        ("aprun -e MINE=yes -e LD_PRELOAD=libm.so.6", True),
        ("aprun -eLD_PRELOAD=libm.so.6 --environment-override=MINE=yes", True),
        ("mpiexec --env MINE=yes --genv=LD_PRELOAD=libm.so.6", True),
        ("mpiexec --envlist EXPORTED --envnone --env MINE=yes --env LD_PRELOAD=libm.so.6", False),
        ("flux run --env=MINE=yes --env LD_PRELOAD=libm.so.6", True),
        ("flux run --env=-* --env=LD_PRELOAD=libm.so.6 --env=MINE=yes", False),
    ],
)
def test_the_users_own_forwarding_is_kept(launch, build, line, others_pass):
    found = variables(launch(line, "env", OTHER="yes", EXPORTED="yes").stdout)
    assert found["LD_PRELOAD"] == f"libm.so.6:{build.libsluice}"
    assert (found["MINE"], found["SLUICE_LIMIT"], "OTHER" in found) == ("yes", "1k", others_pass)
    assert "EXPORTED" in found or "EXPORTED" not in line


def test_a_list_in_the_environment_of_pals_is_extended(launch):
    env = {"PALS_ENVLIST": "MINE", "MINE": "yes", "OTHER": "yes"}
    found = variables(launch("mpiexec --envnone", "env", **env).stdout)
    assert (found["MINE"], found["SLUICE_LIMIT"], "OTHER" in found) == ("yes", "1k", False)


@pytest.mark.parametrize("option", ["", "-E OMPI_LD_PRELOAD_PREPEND=libm.so.6"])
def test_jsrun_keeps_what_was_prepended(launch, build, option):
    found = variables(launch(f"jsrun {option}", "env", OMPI_LD_PRELOAD_PREPEND="libm.so.6").stdout)
    assert found["LD_PRELOAD"] == f"libm.so.6:{build.libsluice}"


def test_a_value_that_needs_quotes_survives_mpirun_rsh(launch):
    result = launch("mpirun_rsh -np 1 localhost", "printenv", "SLUICE_LIMIT", limit="1 KiB")
    assert result.stdout == "1 KiB\n"


@pytest.mark.parametrize("line", ["mpirun_rsh -np 1 localhost", "aprun", "mpiexec", "flux run"])
def test_a_programs_arguments_are_left_alone(launch, line):
    words = ["LD_PRELOAD=a", "-e", "LD_PRELOAD=b", "--envnone", "--env=-*"]
    assert launch(line, "/bin/echo", *words).stdout.split() == words


def test_a_static_program_is_named_at_once(launch, exchange, tmp_path):
    program = tmp_path / "static"
    source = "int MPI_Init(void) { return 0; } int main(void) { return MPI_Init(); }"
    execute(["gcc", "-static", "-xc", "-", "-o", program], stdin=source).check()
    assert "is linked statically" in launch("aprun", program).sluice_lines[0]
    assert "statically" not in launch("aprun", exchange).stderr
