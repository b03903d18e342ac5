"""Serial programs whose MPI is a stub run as they do bare, and Sluice says nothing."""

import pytest
from harness import execute
from plugins import (
    assert_served,
    exchange,
    library,
    program,
    run_job,
    run_serial,
    whole_job,
)


def stub(build, name, *flags):
    return library(build, "stub.c", flags=[f'-DNAME="{name}"', *flags])


def solver(build, name, *flags):
    """A library that needs a stub, as MUMPS needs libmpiseq."""
    return library(build, "serial.c", flags=[stub(build, name), *flags])


def solver_with_stub(build, name, *flags):
    """A library that holds its stub, as serial builds of PETSc and LAMMPS do."""
    return library(build, "serial.c", "stub.c", flags=[f'-DNAME="{name}"', "-O2", *flags])


def calls(*names):
    return [f"{name}: {call}" for name in names for call in ("Init", "Send", "Finalize")]


def assert_as_bare(build, command, expected):
    for preload in ([], [build.libsluice]):
        result = run_serial(build, command, preload)
        assert (result.stdout.splitlines(), result.stderr) == (expected, ""), result


def test_sequential_mumps(build):
    if build.arch:
        pytest.skip("MUMPS is not unpacked for this processor")
    mumps = program(build, "mumps.c", flags=["-ldmumps_seq", "-lmpiseq_seq"])
    assert_as_bare(build, [mumps], ["x = 2.5"])


@pytest.mark.parametrize("flags", [[], ["-DPROFILING_NAMES"], ["-Wl,--hash-style=sysv"]])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_stub_that_the_program_links(build, flags, binding):
    options = ["-DPROGRAM", stub(build, "a", *flags), f"-Wl,-z,{binding}"]
    assert_as_bare(build, [program(build, "serial.c", flags=options)], calls("a"))


def test_the_wrapper_does_not_miss_the_mpi(build):
    if build.sanitizer_flags:
        pytest.skip("the wrapper would preload the sanitizers on shells")
    if build.arch:
        pytest.skip("the wrapper is not emulated")
    serial = program(build, "serial.c", flags=["-DPROGRAM", stub(build, "a")])
    # The pipe stays open until the wrapper's watcher has had its say.
    result = execute(["sh", "-c", f"{build.wrapper} {serial} 2>&1 | cat"]).check()
    assert result.stdout.splitlines() == calls("a")


def test_a_stub_in_the_program(build):
    host = program(build, "host.c", "stub.c", flags=['-DNAME="a"', "-rdynamic"])
    assert_as_bare(build, [host, f"lazy={library(build, 'serial.c')}", "0:solve"], calls("a"))


@pytest.mark.parametrize("flags", ["now", "lazy", "deep", "deep,lazy"])
def test_libraries_with_a_stub_each(build, flags):
    libraries = [solver(build, "a", "-O2"), solver_with_stub(build, "b", "-DPROFILING_NAMES")]
    steps = [*(f"{flags}={each}" for each in libraries), "1:solve", "0:solve", "1:solve"]
    assert_as_bare(build, [program(build, "host.c"), *steps], calls("b", "a", "b"))


def test_a_global_stub_serves_the_libraries_after_it(build):
    steps = [f"now={solver(build, 'a')}", f"global={stub(build, 'b')}", f"now={solver(build, 'c')}"]
    steps += ["0:solve", "2:solve"]
    assert_as_bare(build, [program(build, "host.c"), *steps], calls("a", "b"))


def test_a_stub_is_unloaded_and_another_takes_its_place(build):
    steps = [f"now={solver(build, 'a')}", "0:solve", "0:close"]
    steps += [f"now={solver(build, 'b', '-DSTARTS_EARLY')}", "1:solve"]
    assert_as_bare(build, [program(build, "host.c"), *steps], calls("a", "b", "b"))


def test_with_neither_mpi_nor_stub_sluice_says_so(build):
    command = [program(build, "host.c"), f"now={library(build, 'serial.c')}", "0:solve"]
    preload = [*build.sanitizer_runtime, build.libsluice]
    execute(build.command(command, preload)).check_failure("has loaded no MPI library")


def stub_calls(result):
    """Those of two ranks, whose lines may be in any order."""
    return sorted(line for line in result.stdout.splitlines() if ": " in line)


@pytest.mark.parametrize("flags", ["now", "lazy"])
def test_stubs_beside_a_real_mpi(mpi, build, flags):
    steps = [f"{flags}={solver(build, 'a', '-O2')}", "0:solve", f"{flags}={exchange(mpi)}"]
    steps += [f"{flags}={solver_with_stub(build, 'b')}", *whole_job(1)[:-1], "2:solve", "0:solve"]
    expected = calls("a", "b", "a")
    if mpi.family != "openmpi":  # Its Init makes it global, and so hides later stubs, bare too.
        steps.append(f"{flags}={solver(build, 'c', '-DSTARTS_EARLY')}")
        expected += calls("c")
    result = run_job(mpi, [program(build, "host.c"), *steps, *whole_job(1)[1:]])
    assert_served(result, 2)
    assert stub_calls(result) == sorted(2 * expected)


@pytest.mark.parametrize("where", ["program", "library"])
def test_a_program_with_a_stub_opens_a_real_mpi_apart(mpi, build, where):
    if where == "program":
        host = program(build, "host.c", "stub.c", flags=['-DNAME="a"', "-rdynamic"])
    else:
        host = program(build, "host.c", flags=["-Wl,--no-as-needed", stub(build, "a")])
    steps = [f"lazy={library(build, 'serial.c')}", f"deep,lazy={exchange(mpi)}"]
    steps += ["1:start:linked", "0:solve", *whole_job(1)[1:]]
    result = run_job(mpi, [host, *steps])
    assert_served(result)
    assert stub_calls(result) == sorted(2 * calls("a"))


def test_a_stub_is_linked_before_an_mpi_that_another_library_needs(mpi, build):
    flags = ["-DPROGRAM", stub(build, "a"), "-Wl,--no-as-needed", exchange(mpi)]
    flags.append("-Wl,--allow-shlib-undefined")
    assert_as_bare(build, [program(build, "serial.c", flags=flags)], calls("a"))
