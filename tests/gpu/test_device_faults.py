"""What the diagnostics say about GPU memory."""

import re
from pathlib import Path

import pytest
from harness import SEGFAULT, Transport


@pytest.fixture
def run(mpi, build, driver_environment):
    if build.sanitizer_flags:
        pytest.skip("the sanitizers end a process at its first fault")
    program = mpi.compile(Path(__file__).parents[1] / "diagnostics/crashes.cpp")

    def run(scenario, transport=None, **env):
        return mpi.run([program, scenario], 1, env=driver_environment | env, transport=transport)

    return run


def explanation(result):
    return "\n".join(result.check_failure(SEGFAULT).sluice_lines)


def test_the_programs_own_code_touches_device_memory(run):
    said = explanation(run("fill_on_host"))
    assert re.search(r"fault at device address 0x\w+ in the program's own code", said)
    assert "Host code touched GPU memory" in said and "cudaMemcpy" in said
    assert "#0 solver::fill_on_host(int)" in said


def test_the_mpi_touches_device_memory_unless_it_is_staged(run):
    said = explanation(run("device_in_mpi", SLUICE_GPU="direct"))
    assert re.search(r"device address (0x\w+) inside MPI_Reduce_local\n.*recvbuf=\1\n", said)
    assert "SLUICE_GPU=stage" in said
    staged = run("device_in_mpi", SLUICE_GPU="stage", SLUICE_REPORT="summary").check()
    assert re.search(r"MPI_Reduce_local +0 +1 +0 ", staged.stderr)


def test_packing_crashes_unless_it_is_staged(run):
    assert "inside MPI_Pack" in explanation(run("pack_device", SLUICE_GPU="direct"))
    assert "MPI_Pack: staged 4 bytes" in run("pack_device", SLUICE_LOG="on").check().stderr


@pytest.mark.parametrize(
    ("scenario", "env", "cure"),
    [
        ("pack_external_device", {}, "Sluice does not stage it"),
        ("device_in_mpi", {"SLUICE_CHECK": "on"}, "Run without SLUICE_CHECK"),
    ],
)
def test_staging_is_not_advised_where_it_would_not_help(run, scenario, env, cure):
    said = explanation(run(scenario, **env))
    assert cure in said and "SLUICE_GPU=stage" not in said


def test_a_closed_host_page_is_not_taken_for_device_memory(run):
    said = explanation(run("host_beside_device", SLUICE_EXPLAIN_CRASHES="on"))
    assert "inside MPI_Reduce_local" in said and "GPU" not in said
    assert explanation(run("host_beside_device")) == ""


def test_a_transport_that_fails_on_device_memory_is_cured_by_staging(run):
    result = run("send_device", Transport(1000), SLUICE_GPU="direct", SLUICE_EXPLAIN_CRASHES="on")
    said = "\n".join(result.check_failure("refused").sluice_lines)
    assert "try SLUICE_GPU=stage" in said and "SLUICE_LIMIT" not in said, said
