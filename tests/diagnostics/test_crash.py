import re
import signal

import pytest
from harness import SEGFAULT

PROGRAM, RANKS = "crashes.cpp", 1
SETTINGS = {"SLUICE_EXPLAIN_CRASHES": "on"}
PAGE = 1 << 16


@pytest.fixture(autouse=True)
def _without_sanitizers(build):
    if build.sanitizer_flags:
        pytest.skip("the sanitizers end a process at its first fault")


def explanation(result):
    result.without_sluice.check_failure(SEGFAULT)
    assert result.stderr.count("sluice: rank 0 on") == 1, result
    return "\n".join(result.sluice_lines)


def check_overrun(result):
    said = explanation(result)
    buffer = result.stdout.split()[0]
    assert re.search(r"segmentation fault at address 0x\w+ inside MPI_Reduce_local\n", said), said
    assert f"recvbuf={buffer}\n" in said
    offset = re.search(r"(\d+) bytes after the start of recvbuf, .* make 131072 bytes", said)
    assert PAGE <= int(offset[1]) < 2 * PAGE
    assert re.search(r"#\d+ solver::add_up\(char\*\) \(", said)


@pytest.mark.parametrize(
    ("scenario", "env"),
    [
        ("overrun", {}),
        ("overrun", {"SLUICE_LIMIT": "4k"}),
        ("overrun", {"SLUICE_WATCHDOG": "60s"}),
        ("closed_page", {}),
    ],
    ids=["forwarded", "split", "watched", "closed-page"],
)
def test_a_fault_names_the_call_and_its_buffers(run, scenario, env):
    check_overrun(run(scenario, env=env))


def test_the_job_ends_as_it_does_bare_and_the_mpis_handler_runs(run_to_status):
    bare, bare_status = run_to_status("overrun", sluice=False)
    explained, status = run_to_status("overrun")
    assert status == bare_status
    for words in ("Caught signal 11", "Process received signal"):
        assert (words in explained.stderr) == (words in bare.stderr)


@pytest.mark.parametrize(
    ("scenario", "env"),
    [
        ("overrun", {"HANDLER": "report"}),
        ("closed_page", {"HANDLER": "report"}),
        ("late_handler", {}),
    ],
    ids=["early", "early-closed-page", "late"],
)
def test_the_programs_handler_runs_too(run, build, scenario, env):
    if (build.arch, scenario) == ("ppc64le", "late_handler"):
        pytest.skip("qemu-ppc64le leaves the fault's address out of the saved registers")
    result = run(scenario, env=env | {"UCX_HANDLE_ERRORS": "none"})
    check_overrun(result)
    assert result.stderr.count("handler: fatal") == 1


def test_a_fault_that_the_program_cures_prints_nothing(run, build):
    if build.arch == "ppc64le":
        pytest.skip("qemu-ppc64le reports a closed page as an unmapped one")
    result = run("closed_page", env={"HANDLER": "cure", "UCX_HANDLE_ERRORS": "none"}).check()
    assert "handler: cured" in result.stderr and "finished" in result.stdout
    assert result.sluice_lines == []


def test_a_stride_that_wrapped_is_named_once_it_has_failed(run):
    said = explanation(run("wrapped_stride"))
    assert "1073741824 bytes before sendbuf, and adding 2^32 to that int would have fitted" in said


def test_a_call_without_buffers_points_to_the_last_one_with_some(run):
    said = explanation(run("bad_wait"))
    assert "at address 0x8 inside MPI_Wait\n" in said
    assert "this thread's last MPI_Irecv: buf=0x" in said


def test_a_fault_far_from_the_buffers_is_not_blamed_on_them(run):
    said = explanation(run("wild_wait"))
    assert "it can name no cause" in said and "Likely cause" not in said


@pytest.mark.parametrize(
    ("scenario", "env"), [("own_code", {}), ("overrun", {"SLUICE_EXPLAIN_CRASHES": ""})]
)
def test_other_faults_and_the_default_leave_it_silent(run, scenario, env):
    assert run(scenario, env=env).check_failure(SEGFAULT).sluice_lines == []


def test_a_held_lock_cannot_keep_the_process_from_dying(run, first_mpi_only):
    result = run("in_loader", env={"HANDLER": "report", "UCX_HANDLE_ERRORS": "none"})
    assert "segmentation fault. It cannot be explained" in explanation(result)
    assert "handler: fatal" in result.stderr


def test_a_forked_child_just_dies(run):
    result = run("forked_child").check()
    assert f"the child got signal {signal.SIGSEGV:d}" in result.stdout


SCRIPT = """
import faulthandler, sys
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
for step in [faulthandler.enable, MPI.Init][:: int(sys.argv[1])]:
    step()
def add_up():
    MPI.SUM.Reduce_local([MPI.memory.fromaddress(4096, 64), "d"], [bytearray(64), "d"])
add_up()
"""


@pytest.mark.parametrize("order", ["1", "-1"], ids=["before-init", "after-init"])
def test_pythons_faulthandler_runs_too(mpi, order):
    has_mpi4py = mpi.family == "openmpi" if mpi.suffix else not mpi.standard_abi
    if not has_mpi4py or not mpi.python.exists():
        pytest.skip("this MPI has no mpi4py")
    result = mpi.run([mpi.python, "-c", SCRIPT, order], 1, env=SETTINGS)
    assert re.search(r"inside MPI_Reduce_local(_c)?\n.*sendbuf=0x1000 ", explanation(result))
    assert re.search(r"Fatal Python error: Segmentation fault[\s\S]* in add_up", result.stderr)
