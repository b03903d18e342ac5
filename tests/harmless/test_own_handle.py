"""Calls that go round the preload: through the MPI's own handle, RTLD_DEEPBIND and the like."""

import os
import sys

import pytest
from harness import Transport, execute
from harness.build import output_of
from plugins import (
    LIMIT,
    RECEIVED,
    SOURCES,
    SPLIT,
    assert_served,
    exchange,
    library,
    program,
    require_loader,
    run_job,
    run_serial,
    whole_job,
)

ROUTES = ["handle", "profiling", "dependent", "next", "default"]


@pytest.fixture
def host(build):
    return program(build, "host.c")


def against_ordinary_calls(number, routes):
    """Messages both ways between library 0's ordinary calls and these of another."""
    steps = []
    for route in routes:
        steps += ["0:give:linked", f"{number}:take:{route}"]
        steps += [f"{number}:give:{route}", "0:take:linked"]
    return steps


def profiler(mpi, prefix, fetch):
    flags = [f"-DPREFIX={prefix}", f"-DFETCH=by_{fetch}", f'-DMPI_LIBRARY="{mpi.library}"']
    flags += [library(mpi.build, "helper.c")] if fetch == "helper" else []
    return mpi.compile(SOURCES / "profiler.c", flags=["-shared", *flags])


def profiled(result):
    lines = [line.split() for line in result.stdout.splitlines()]
    return [(words[1], int(words[3])) for words in lines if words[0] == "profiler:"]


@pytest.mark.parametrize("flags", ["now", "lazy,global"])
def test_one_end_of_a_message_looks_its_call_up(mpi, host, flags):
    steps = [f"{flags}={exchange(mpi)}", "0:start:linked", *against_ordinary_calls(0, ROUTES)]
    assert_served(run_job(mpi, [host, *steps, "0:finish:linked"]), 2 * len(ROUTES))


def test_every_call_is_made_by_ctypes(mpi):
    script = [sys.executable, SOURCES / "by_ctypes.py", mpi.library, mpi.abi]
    assert_served(run_job(mpi, script))


def test_nothing_above_the_limit_passes_by_the_handle(mpi, host):
    command = [host, f"now={exchange(mpi)}", *whole_job(0, "handle")]
    result = run_job(mpi, command, transport=Transport(LIMIT))
    assert_served(result)
    assert result.calls >= 20 and result.largest <= LIMIT


@pytest.mark.parametrize("flags", ["deep", "deep,lazy"])
def test_a_library_that_looks_in_its_own_scope_first(mpi, host, flags):
    """With -z now its table of functions is read-only."""
    deep = exchange(mpi, "-DCOPY", *([] if "lazy" in flags else ["-Wl,-z,now,-z,relro"]))
    steps = [f"now={exchange(mpi)}", "0:start:linked", f"{flags}={deep}"]
    steps += [*against_ordinary_calls(1, ["linked", *ROUTES]), "1:finish:linked"]
    assert_served(run_job(mpi, [host, *steps]), 2 + 2 * len(ROUTES))


def test_such_a_library_makes_every_call(mpi, host):
    assert_served(run_job(mpi, [host, f"deep,lazy={exchange(mpi)}", *whole_job(0)]))


def test_an_mpi_that_started_unseen_gets_whole_messages(mpi, host):
    """The constructor of such a library runs before Sluice can know of it."""
    steps = [f"deep={exchange(mpi, '-DSTARTS_EARLY')}", *whole_job(0)[1:]]
    result = run_job(mpi, [host, *steps]).check()
    assert RECEIVED in result.stdout and SPLIT not in result.stderr, result


@pytest.fixture
def namespaces(mpi):
    if mpi.family in ("openmpi", "mvapich"):
        pytest.skip("this MPI crashes under dlmopen, bare too")
    require_loader(mpi.build, ["namespace"])


def test_an_mpi_in_a_namespace_of_its_own_is_left_alone(mpi, host, namespaces):
    steps = [f"namespace={exchange(mpi)}", *whole_job(0, "handle")]
    result = run_job(mpi, [host, *steps]).check()
    assert RECEIVED in result.stdout and result.sluice_lines == [], result


def test_a_job_stops_if_only_some_ranks_have_such_an_mpi(mpi, host, namespaces):
    choose = '[ "$PMI_RANK" = 0 ] && how=now || how=namespace'
    script = f"{choose}; exec {host} $how={exchange(mpi)} {' '.join(whole_job(0))}"
    result = run_job(mpi, ["sh", "-c", script], env={"SLUICE_START_TIMEOUT": "1s"})
    result.check_failure("SLUICE_START_TIMEOUT")
    assert "received" not in result.stdout


def test_the_handle_has_the_functions_that_it_has_bare(mpi, build, host):
    names = ["MPI_Send", "MPI_Send_c", "MPI_Comm_rank", "MPI_Nothing"]
    command = [host, f"now={exchange(mpi)}", *(f"0:ask:{name}" for name in names)]
    output = run_serial(build, command, [build.libsluice]).stdout
    assert output == run_serial(build, command, []).stdout
    assert "MPI_Send: found" in output and "undefined symbol: MPI_Nothing" in output
    assert "dlvsym differs" not in output


@pytest.mark.parametrize("fetch", ["link", "next", "handle"])
@pytest.mark.parametrize("place", ["before", "behind"])
def test_a_profiler_sees_the_program_s_call_once(mpi, host, place, fetch):
    """As it is bare, it is not shown the call by the handle."""
    steps = [f"lazy={exchange(mpi)}", "0:start:handle", *against_ordinary_calls(0, ["handle"])]
    tools = {place: [profiler(mpi, "MPI_", fetch)]}
    result = run_job(mpi, [host, *steps, "0:finish:handle"], **tools)
    assert_served(result, 2)
    assert profiled(result) == [("Send", 10000)]


@pytest.mark.parametrize("fetch", ["next", "handle", "helper"])
def test_an_interposer_behind_sluice_sees_each_chunk_once(mpi, host, fetch):
    command = [host, f"now={exchange(mpi)}", *whole_job(0, "handle")]
    result = run_job(mpi, command, behind=[profiler(mpi, "PMPI_", fetch)])
    assert_served(result)
    sizes = [size for _, size in profiled(result)]
    assert max(sizes) <= LIMIT and 9000 <= sum(sizes) < 12000, result


def dlsym_tool(build, flags):
    if build.sanitizer_runtime:
        pytest.skip("a sanitizer cannot start under this tool, bare too")
    return library(build, "dlsym_tool.c", flags=flags)


@pytest.mark.parametrize(("place", "flags"), [("before", []), ("behind", ["-DPRIVATE"])])
def test_another_tool_wraps_dlsym(mpi, build, host, place, flags):
    steps = [f"now={exchange(mpi)}", "0:from_tool", *whole_job(0, "handle")]
    result = run_job(mpi, [host, *steps], **{place: [dlsym_tool(build, flags)]})
    assert_served(result)
    assert result.stdout.count("the tool answers") == 2


def test_sluice_stands_aside_for_a_tool_that_hides_lookups(mpi, build, host):
    tool = dlsym_tool(build, ["-DPRIVATE"])
    steps = [f"now={exchange(mpi)}", "0:start:linked", *against_ordinary_calls(0, ["handle"])]
    result = run_job(mpi, [host, *steps, "0:finish:linked"], before=[tool]).check()
    assert result.stdout.count(RECEIVED) == 2
    cause, cure = result.sluice_lines
    assert str(tool) in cause and "Put libsluice.so before" in cure


@pytest.mark.parametrize(
    "variable", ["MV2_COMM_WORLD_RANK", "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK"]
)
def test_only_the_launchers_first_rank_says_that_it_stands_aside(mpi, build, host, variable):
    if mpi.family != "mpich":
        pytest.skip("one MPI that starts without a launcher is enough")
    steps = [host, f"now={exchange(mpi)}", "0:start:linked", "0:finish:linked"]
    command = build.command(steps, [dlsym_tool(build, ["-DPRIVATE"]), build.libsluice])
    results = [execute(command, env=mpi.environment | {variable: rank}).check() for rank in "01"]
    assert [len(result.sluice_lines) for result in results] == [2, 0]


def chain(build, name):
    return library(build, "chain.c", flags=[f'-DNAME="{name}"'])


def test_other_lookups_still_depend_on_their_caller(build, host):
    first, second, own = (chain(build, name) for name in ("first", "second", "own"))
    command = [host, "now=", "0:pass_on"]
    output = run_serial(build, command, [first, build.libsluice, second]).stdout
    assert output == f"first\nsecond\n{second}: undefined symbol: pass_on\n"
    command = [host, f"now={own}", "0:find_self"]
    assert run_serial(build, command, [build.libsluice]).stdout == "found\n"


@pytest.mark.parametrize("how", ["preloaded", "linked", "static"])
@pytest.mark.parametrize(("kind", "runtime"), [("address", "libasan"), ("thread", "libtsan")])
def test_a_sanitizer_starts(build, kind, runtime, how):
    """It finds the functions that it wraps through dlsym, before any of them works."""
    if build.sanitizer_flags:
        pytest.skip("this build has a sanitizer of its own")
    if build.arch:
        pytest.skip("the sanitizers are not emulated")
    flags = [] if how == "preloaded" else [f"-fsanitize={kind}"]
    flags += [f"-static-{runtime}"] if how == "static" else []
    preload = [build.libsluice]
    if how == "preloaded" or (how, kind) == ("linked", "address"):
        preload.insert(0, output_of("gcc", f"-print-file-name={runtime}.so").strip())
    # ThreadSanitizer cannot bear the wide address randomisation of newer kernels.
    command = ["setarch", os.uname().machine, "-R", "env"]
    command += [f"LD_PRELOAD={':'.join(map(str, preload))}", program(build, "host.c", flags=flags)]
    result = run_serial(build, [*command, f"now={chain(build, 'own')}", "0:pass_on"], [])
    assert result.stdout.startswith("own\n") and result.stderr == "", result
