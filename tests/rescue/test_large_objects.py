"""mpi4py at real size. Version 3 needs the hook; version 4 needs the large-count calls."""

from pathlib import Path

import pytest
from harness import MIB, Transport, execute
from harness.python import require_mpi4py
from outcomes import assert_fails, assert_verified, lines_with

pytestmark = pytest.mark.big

NEGATIVE_SIZE = "SystemError: Negative size passed to PyBytes_FromStringAndSize"
OVERFLOW = "OverflowError"


def command(mpi, scenario):
    # `-m mpi4py` ends the job when one rank raises.
    return [mpi.python, "-m", "mpi4py", Path(__file__).with_name("large_objects.py"), scenario]


def run(mpi, scenario, ranks=2, **options):
    return mpi.run(command(mpi, scenario), ranks, **options)


def run_wrapped(mpi, scenario, ranks):
    words = [mpi.build.wrapper, *mpi.launcher, "-n", ranks, *command(mpi, scenario)]
    return execute(words, env=mpi.environment)


def test_buffers_on_a_transport_that_hangs_above_64_mib(mpi):
    require_mpi4py(mpi)
    hangs = Transport(64 * MIB, "hang")
    bare = run(mpi, "buffers-of-201-mb", sluice=False, transport=hangs, timeout=5)
    assert bare.timed_out and "transport: hanging in" in bare.stderr, bare
    rescued = run(mpi, "buffers-of-201-mb", limit="64MiB", transport=hangs)
    assert_verified(rescued, "buffers-of-201-mb")


@pytest.mark.parametrize(
    ("scenario", "ranks", "symptom"),
    [
        ("gather", 3, NEGATIVE_SIZE),
        pytest.param("allgather", 2, NEGATIVE_SIZE, marks=pytest.mark.variant),
        pytest.param("scatter", 2, OVERFLOW, marks=pytest.mark.variant),
        ("send", 2, OVERFLOW),
        pytest.param("isend", 2, OVERFLOW, marks=pytest.mark.variant),
        pytest.param("bcast", 2, OVERFLOW, marks=pytest.mark.variant),
        ("count-above-int", 2, OVERFLOW),
        ("gatherv-at-a-displacement", 2, OVERFLOW),
        ("scatterv-with-a-stride", 3, ""),
        pytest.param("iallreduce-above-int", 2, OVERFLOW, marks=pytest.mark.variant),
    ],
)
def test_the_hook_rescues_mpi4py_3(mpi, scenario, ranks, symptom):
    require_mpi4py(mpi, 3)
    assert_fails(run(mpi, scenario, ranks, sluice=False), symptom)
    assert_verified(run_wrapped(mpi, scenario, ranks), scenario)


def test_mpi4py_3_gather_above_4_gib_is_refused_without_the_hook(mpi):
    require_mpi4py(mpi, 3)
    refused = run(mpi, "gather-above-4-gib", 3)
    assert_fails(refused, "MPI_ERR_BUFFER")
    assert lines_with(refused, "wrapped", "too small"), refused
    assert_verified(run_wrapped(mpi, "gather-above-4-gib", 3), "gather-above-4-gib")


@pytest.mark.parametrize("scenario", ["send", "bcast", "gather-one-large", "count-above-int"])
def test_mpi4py_4_finds_the_large_count_calls(mpi, scenario):
    require_mpi4py(mpi, 4)
    if "MPI_Send_c" in mpi.symbols:
        pytest.skip("this MPI has the large-count calls")
    assert_fails(run(mpi, scenario, sluice=False), "MPI_ERR_ARG")
    assert_verified(run(mpi, scenario), scenario)
