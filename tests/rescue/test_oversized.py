"""Correct programs that fail in some MPIs, or on a transport with a ceiling."""

from pathlib import Path

import pytest
from harness import GIB, INVALID_COUNT, SEGFAULT, Transport
from harness.networks import TCP
from outcomes import assert_fails, assert_verified

pytestmark = pytest.mark.big

MPICH_3_2, MPICH_3_4, MPICH_4_0 = (("mpich", version) for version in [(3, 2), (3, 4), (4, 0)])
OPEN_MPI_3_1, OPEN_MPI_4_1 = (("openmpi", version) for version in [(3, 1), (4, 1)])

BAD_SCHEDULE = r"Sched_progress_state.*Invalid communicator|exit status 15\b"
BAD_FRAGMENT = "Error processing fragment"

# The MPIs on which each scenario fails bare, and how.
FAILS_ON = {
    "scatter": dict.fromkeys([MPICH_3_2, MPICH_3_4, MPICH_4_0], SEGFAULT),
    "ibcast": dict.fromkeys([MPICH_3_2, MPICH_3_4, MPICH_4_0, ("intel", (2021, 17))], BAD_SCHEDULE),
    "allgather": {MPICH_3_4: INVALID_COUNT},
    "reduce-scatter-block": {
        MPICH_3_2: SEGFAULT,
        MPICH_3_4: SEGFAULT,
        OPEN_MPI_3_1: r"MPI_ERR_INTERN|exit status 17\b",
    },
    "bcast": {MPICH_3_2: "message sizes do not match"},
    "allreduce": {MPICH_3_2: "message sizes do not match"},
    "sendrecv-replace": {MPICH_3_2: SEGFAULT, OPEN_MPI_3_1: INVALID_COUNT},
    "accumulate": {OPEN_MPI_3_1: BAD_FRAGMENT},
}


@pytest.fixture
def run(mpi):
    program = mpi.compile(Path(__file__).with_name("oversized.c"))
    return lambda name, **options: mpi.run([program, name], 2 + (name == "scatter"), **options)


def loopback_bytes():
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def assert_split(run, scenario):
    result = run(scenario, transport=Transport(GIB))
    assert_verified(result, scenario)
    assert result.largest > 0 and result.sluice_lines == [], result


@pytest.mark.parametrize("scenario", FAILS_ON)
def test_a_call_above_2_gib_that_fails_bare(mpi, run, scenario):
    if (mpi.family, mpi.version) not in FAILS_ON[scenario]:
        pytest.skip("this MPI is not known to fail")
    assert_fails(run(scenario, sluice=False), FAILS_ON[scenario][mpi.family, mpi.version])
    assert_split(run, scenario)


@pytest.mark.variant
@pytest.mark.parametrize("scenario", FAILS_ON)
def test_a_call_above_2_gib_that_works_bare(mpi, run, scenario):
    if (mpi.family, mpi.version) in FAILS_ON[scenario]:
        pytest.skip("this MPI is known to fail")
    assert_split(run, scenario)


def test_accumulate_over_tcp(mpi, run):
    if (mpi.family, mpi.version) != OPEN_MPI_4_1:
        pytest.skip("only Open MPI 4.1 is known to fail")
    env = TCP | {"OMPI_MCA_osc": "pt2pt"}
    assert_fails(run("accumulate", env=env, sluice=False), BAD_FRAGMENT)
    assert_verified(run("accumulate", env=env), "accumulate")


@pytest.mark.parametrize(
    ("scenario", "route"),
    [
        pytest.param("giant-send", "shared-memory", marks=pytest.mark.variant),
        ("giant-send", "tcp"),
        pytest.param("giant-gatherv", "shared-memory", marks=pytest.mark.variant),
        pytest.param("giant-gatherv", "tcp", marks=pytest.mark.variant),
    ],
)
def test_one_giant_element_on_a_transport_that_refuses_over_1_gib(mpi, run, scenario, route):
    over_tcp = route == "tcp"
    if over_tcp and mpi.family == "mvapich":
        pytest.skip("its UCX finds no route over the loopback device")
    options = {"transport": Transport(GIB), "env": TCP if over_tcp else {}}
    assert_fails(run(scenario, sluice=False, **options), "transport: refused")
    before = loopback_bytes()
    assert_verified(run(scenario, **options), scenario)
    if over_tcp:
        assert loopback_bytes() - before > 2 * GIB
