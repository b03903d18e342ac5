"""What libsluice.so exports and links, and how it stacks with other interposers."""

import re
from pathlib import Path

from harness import Transport
from harness.build import exported_symbols, output_of

HERE = Path(__file__).parent

# Broad on purpose, so that a call which a new MPI adds fails here until someone has looked at it.
MOVES_DATA = re.compile(
    r"MPI_(.*(send|recv|bcast|gather|scatter|alltoall|reduce|scan|accumulate).*"
    r"|R?(put|get)(_c)?|File_i?(read|write).*)",
    re.IGNORECASE,
)
SEES_SPLIT_MESSAGES = re.compile(
    r"MPI_(.*probe|(Wait|Test)(all|any|some)?|Start(all)?|Cancel|Request_(free|get_status.*))",
    re.IGNORECASE,
)
# Local calls, the second halves of split file calls, Fortran's names and the tool interface.
MOVES_NOTHING = re.compile(r"MPI_(Reduce_local.*|File_.*_end|[A-Z0-9_]+|.*_f|.*_f08|T_.*)")


def calls(mpi, pattern):
    found = {name for name in mpi.symbols if pattern.fullmatch(name)}
    return {name for name in found if not MOVES_NOTHING.fullmatch(name)}


def test_every_call_that_moves_data_has_a_wrapper(mpi, build):
    wanted = calls(mpi, MOVES_DATA) | calls(mpi, SEES_SPLIT_MESSAGES)
    assert {"MPI_Send", "MPI_Ineighbor_alltoallw", "MPI_Rget", "MPI_Improbe"} <= wanted
    wanted |= {"P" + name for name in wanted}
    assert wanted - exported_symbols(build.libsluice) == set()


def test_the_transport_watches_every_call_that_moves_data(mpi):
    assert calls(mpi, MOVES_DATA) - exported_symbols(mpi.transport_library) == set()


def test_only_mpi_names_its_own_and_dlsym_are_exported(build):
    exported = exported_symbols(build.libsluice)
    assert {name for name in exported if not re.match("P?MPIX?_|sluice_", name)} == {"dlsym"}
    assert "MPI_Get_version" not in exported  # mpi4py's wheels take it for a loaded MPI.


def test_no_mpi_and_no_exception_machinery_is_linked(build):
    needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", build.libsluice))
    assert "libc.so.6" in needed
    assert [name for name in needed if re.match(r"lib(mpi|unwind|stdc\+\+)", name)] == []
    # It would hide the newer one that a program brings.
    assert build.sanitizer_flags or "libgcc_s.so.1" not in needed


def test_a_profiler_in_front_sees_the_call_and_one_behind_sees_the_chunks(mpi):
    profiler = mpi.compile(HERE / "profiler.c", flags=["-shared"])
    program = [mpi.compile(HERE.parent / "transport/send.c"), "10000"]
    result = mpi.run(program, limit=1000, before=[profiler], transport=Transport(1000)).check()
    assert result.stdout.splitlines() == ["profiler: MPI_Send of 10000"]
    assert result.calls >= 20
