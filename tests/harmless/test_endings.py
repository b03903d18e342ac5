"""Sessions and fault-tolerant jobs end as they do bare."""

from pathlib import Path

import pytest
from harness import KIB, Transport, execute

HERE = Path(__file__).parent


@pytest.fixture
def program(mpi):
    if "MPI_Session_init" not in mpi.symbols:
        pytest.skip("this MPI has no sessions")
    return mpi.compile(HERE / "endings.c")


@pytest.mark.parametrize("limit", [None, 32 * KIB], ids=["default", "split"])
@pytest.mark.parametrize("scenario", ["beside_the_world", "outliving_finalize", "unfreed"])
def test_sessions(mpi, program, scenario, limit):
    # UCX then reports the requests that are left at the end.
    loud = {"UCX_LOG_LEVEL": "warn", "OMPI_MCA_btl_tcp_if_include": "lo"}
    bare = mpi.run([program, scenario], sluice=False, env=loud, timeout=30).check()
    options = {"limit": limit, "transport": Transport(limit), "env": loud, "timeout": 30}
    result = mpi.run([program, scenario], **options).check()
    assert (result.stdout, result.stderr) == (bare.stdout, bare.stderr)


def test_a_session_with_no_communicator_counts_as_attached(mpi, build, program):
    if build.sanitizer_flags:
        pytest.skip("the wrapper does not preload the sanitizer")
    command = [build.wrapper, *mpi.launcher, "-n", "2", program, "no_communicator"]
    result = execute(command, env=mpi.environment, timeout=30).check()
    assert (result.stdout.count("finished"), result.sluice_lines) == (2, [])


@pytest.mark.parametrize("limit", [None, 32 * KIB], ids=["default", "split"])
def test_the_survivors_of_a_failed_rank_finish(mpi, program, limit):
    if mpi.family != "openmpi":
        pytest.skip("only Open MPI 5 is known to survive a rank")
    options = {"limit": limit, "launcher_args": ["--with-ft", "ulfm"], "timeout": 30}
    result = mpi.run([program, "survivors"], 3, **options)
    assert result.stdout.count("one of 2 survivors") == 2 and not result.timed_out, result
    assert result.sluice_lines == []
