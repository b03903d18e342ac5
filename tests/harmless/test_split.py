"""Programs that work bare still do when their calls are split, or are told at once what to set."""

from pathlib import Path

import pytest
from harness import KIB, Transport

HERE = Path(__file__).parent


@pytest.fixture
def run(mpi, tmp_path):
    def run(source, *arguments, ranks=2, limit=KIB, sluice=True, **options):
        program = [mpi.compile(HERE / source), *map(str, arguments)]
        options = {"transport": Transport(limit if sluice else None), "timeout": 60} | options
        return mpi.run(program, ranks, sluice=sluice, limit=limit, cwd=tmp_path, **options)

    return run


def assert_finished_quietly(result):
    assert "finished" in result.check().stdout
    assert result.sluice_lines == []


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_legal_displacements_are_never_repaired_or_refused(run, pytestconfig, ranks):
    arguments = ("legal_displacements.c", pytestconfig.option.seed, 5 * pytestconfig.option.rounds)
    assert run(*arguments, ranks=ranks, sluice=False).check().largest > 256
    assert_finished_quietly(run(*arguments, ranks=ranks, limit=256))


def test_an_op_runs_beside_no_other_code_of_the_programs(run):
    assert_finished_quietly(run("split.c", "own_op", ranks=3, limit=64 * KIB))


@pytest.mark.parametrize("scenario", ["send_then_work", "detach_then_work"])
def test_a_send_that_has_returned_arrives_without_its_sender(run, scenario):
    assert_finished_quietly(run("split.c", scenario, sluice=False))
    assert_finished_quietly(run("split.c", scenario))


@pytest.fixture(params=["level", "start"])
def without_threads(request, mpi):
    if request.param == "start" and mpi.build.sanitizer_flags:
        pytest.skip("a sanitizer hides whose thread is starting")
    library = mpi.compile(HERE / "no_threads.c", flags=["-shared"])
    return {"behind": [library], "env": {"REFUSE": request.param}}


@pytest.mark.parametrize("scenario", ["across_recv", "across_probe"])
def test_point_to_point_calls_need_no_thread(run, without_threads, scenario):
    assert_finished_quietly(run("split.c", scenario, **without_threads))


def test_a_collective_without_a_thread_works_or_says_what_to_set(mpi, run, without_threads):
    if mpi.family == "openmpi" or "MPIX_Async_start" in mpi.symbols:
        assert_finished_quietly(run("split.c", "across_barrier", **without_threads))
        return
    result = run("split.c", "across_barrier", timeout=4, **without_threads)
    cure = {"level": "MV2_ENABLE_AFFINITY=0", "start": "ulimit -u"}[
        without_threads["env"]["REFUSE"]
    ]
    assert "MPI_Barrier: split messages stand still" in result.sluice_lines[0]
    assert cure in result.sluice_lines[0]


def test_a_deeply_nested_type(run):
    assert_finished_quietly(run("split.c", "nested_type", ranks=1, env={"DEPTH": "3000"}))


def test_running_out_of_requests_is_named(mpi, run):
    if mpi.family == "openmpi" or mpi.version < (3, 4):
        pytest.skip("this MPI has as many requests as memory allows")
    result = run("split.c", "many_receives", ranks=1, limit=256)
    result.check_failure("MPI_Irecv: the MPI is running out of requests")


def test_running_out_of_memory_is_named(mpi, run):
    if mpi.build.sanitizer_flags:
        pytest.skip("a sanitizer ends the process when memory runs out")
    if mpi.build.arch:
        pytest.skip("qemu-user ignores a limit on memory")
    result = run("split.c", "no_memory_for_a_copy", ranks=1).check()
    assert "MPI_Sendrecv_replace: Sluice ran out of memory" in result.sluice_lines[0]


@pytest.mark.parametrize("scenario", ["two_truncations", "null_outputs", "bad_handles"])
def test_the_error_handler_hears_what_it_does_bare(mpi, run, scenario):
    if mpi.standard_abi and scenario == "null_outputs":
        pytest.skip("MPICH's standard-ABI library crashes on a null output")
    bare, under_sluice = (
        run("errors.c", scenario, limit=256, sluice=sluice, transport=None).check()
        for sluice in (False, True)
    )
    lines = [line for line in under_sluice.stdout.splitlines() if line != "finished"]
    assert lines and all("handler ran 1 times" in line for line in lines)
    # Open MPI's Testsome forgets the handler.
    bare_lines = bare.stdout.replace("handler ran 0 times", "handler ran 1 times").splitlines()
    assert lines == [line for line in bare_lines if line != "finished"]
