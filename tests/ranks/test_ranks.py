"""Runs the multi-rank Catch2 tests under Sluice, over a transport that refuses all above the limit.

The same tests pass on the bare MPI, which is what makes them a comparison with it. --seed and
--rounds vary and lengthen the random ones: `-k threads --rounds=5000` is a soak.
"""

import pytest
from harness import KIB, Transport
from harness.mpi import over
from harness.steering import digest

GROUPS = [
    "messages",
    "requests",
    "errors",
    "programs",
    "progress",
    "communicators",
    "partitioned",
    "collectives",
    "intercomm",
    "neighbours",
    "rma",
    "files",
    "threads",
    "idle",
]

# Ranks and limit: the least limit, one that no element divides, and one at which most sends are
# too long for Sluice to buffer.
SCALES = [(3, 256), (4, 3001), (2, 128 * KIB)]
WIDE_SCALES = [("programs", 7, 256), ("collectives", 7, 1000), ("intercomm", 5, 256)]
WIDE_SCALES += [("neighbours", 6, 512)]

DYNAMIC = ["spawn", "connect", "port name sent just before Accept"]
ALONE = ["thread level", "callback in Finalize", "sends left to Finalize"]
ALONE += [*DYNAMIC, "session", "session of one process"]

OVER_MESSAGES = {"OMPI_MCA_osc": "pt2pt,sm", "RANKS_LIBRARY": "openmpi-pt2pt"}
OVER_LIBFABRIC = OVER_MESSAGES | over("tcp;ofi_rxm") | {"RANKS_LIBRARY": "openmpi-pt2pt-mtl"}
LIBFABRIC_GROUPS = ["messages", "requests", "programs", "rma"]


def lacks(mpi, tests, sluice):
    """Why the MPI itself cannot run these tests, if it cannot."""
    if tests.startswith("session") and "MPI_Session_init" not in mpi.symbols:
        return "this MPI has no sessions"
    if tests in DYNAMIC and (mpi.family, mpi.version) == ("mpich", (4, 0)):
        return "MPICH 4.0 has no dynamic processes over UCX"
    if tests in DYNAMIC and mpi.family == "intel":
        return "Intel MPI has no dynamic processes over shared memory alone"
    if tests == "[partitioned]" and not sluice and "MPI_Psend_init" not in mpi.symbols:
        return "this MPI has no partitioned calls"
    return None


def launch(
    mpi, tests, ranks, limit, *, seed, rounds, sluice=True, ceiling=True, settings=None, **options
):
    """`cases`, among the options, picks some of the tests by name."""
    program = mpi.link("tests/ranks/libranks-{abi}.a", "tests/harness/libcatch_main.a")
    env = {
        "RANKS_LIMIT": str(limit),
        "RANKS_ROUNDS": str(rounds),
        "RANKS_SEED": str(seed * 100 + ranks),
        "RANKS_LIBRARY": "{}-{}.{}".format(mpi.family, *mpi.version),
    }
    env["OMPI_MCA_btl_tcp_if_include"] = "lo"  # How Open MPI 5 reaches a spawned job.
    if tests == "[threads]":  # Open MPI 5's osc/ucx crashes when threads make windows at once.
        env["OMPI_MCA_osc"] = "^ucx" + (",pt2pt" if mpi.version >= (4,) else "")
    if tests == "[errors]":  # Open MPI's single copy overruns a truncated receive.
        env |= {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma"}
    if tests in DYNAMIC and mpi.family in ("mpich", "mvapich"):
        env |= over("tcp")  # MPICH 5 has no dynamic processes over UCX either.
        env["RANKS_LIBRARY"] += " over ofi"
    if not sluice or limit % (4 * KIB) == 0:  # Its network atomics drop what they fetch.
        env["OMPI_MCA_osc_rdma_network_max_amo"] = "0"
    cases = ",".join(case.replace(",", r"\,") for case in options.pop("cases", []))
    return mpi.run(
        [program, "--reporter=ranks", cases or tests],
        ranks,
        sluice=sluice,
        limit=limit,
        env=env | (settings or {}),
        transport=Transport(limit if ceiling else None),
        **options,
    )


def through_romio(mpi):
    return {"OMPI_MCA_io": "^ompio", "RANKS_LIBRARY": "openmpi-{}.{}-romio".format(*mpi.version)}


@pytest.fixture
def run(mpi, request, tmp_path):
    seed, rounds = request.config.option.seed, request.config.option.rounds

    def run(tests, ranks, limit, *, sluice=True, **options):
        if reason := lacks(mpi, tests, sluice):
            pytest.skip(reason)
        options |= {"seed": seed, "rounds": rounds, "timeout": 120 + 2 * rounds, "cwd": tmp_path}
        return digest(launch(mpi, tests, ranks, limit, sluice=sluice, **options), request.node)

    return run


def check(result, limit):
    result.check()
    assert "passed" in result.stdout
    assert result.sluice_lines == []
    assert 0 < result.largest <= limit


@pytest.mark.parametrize(
    ("group", "ranks", "limit"),
    [(group, *scale) for group in GROUPS for scale in SCALES] + WIDE_SCALES,
)
def test_under_sluice(run, group, ranks, limit):
    check(run(f"[{group}]", ranks, limit), limit)


@pytest.mark.parametrize("test", ALONE)
def test_start_and_end_under_sluice(run, test):
    check(run(test, 3, 256), 256)


def test_one_sided_calls_among_many_datatypes(run):
    """A job of its own: that many leave MPICH 4.0 mishandling the program's later types."""
    check(run("[many-types]", 2, 256), 256)


def test_one_sided_calls_over_messages(mpi, run):
    """What Open MPI falls back on without an RDMA network."""
    if (mpi.family, mpi.version[0]) != ("openmpi", 4):
        pytest.skip("only Open MPI 4 has osc/pt2pt as a second choice")
    check(run("[rma]", 2, 32 * KIB, settings=OVER_MESSAGES), 32 * KIB)


@pytest.mark.parametrize("group", LIBFABRIC_GROUPS)
def test_over_libfabric(mpi, run, group):
    """Open MPI has other code for the networks that match messages themselves."""
    if mpi.name != "debian-openmpi":
        pytest.skip("only Debian's Open MPI is known to have osc/pt2pt and libfabric")
    check(run(f"[{group}]", 2, 32 * KIB, settings=OVER_LIBFABRIC), 32 * KIB)


def test_messages_move_while_libfabric_blocks_in_a_send(mpi, run):
    """The limit is above the provider's eager size, so that a whole Reduce waits for its root."""
    if mpi.family != "openmpi" or mpi.version < (4, 1):
        pytest.skip("only Open MPI 4.1 and later are known to be built with libfabric")
    cases = ["messages move while a rank is in another call", "a receive moves while *"]
    settings = OVER_LIBFABRIC | {"OMPI_MCA_osc": "sm"}
    check(run("", 2, 288 * KIB, settings=settings, cases=cases), 288 * KIB)


def test_files_through_romio(mpi, run):
    """What Open MPI chooses on Lustre."""
    if mpi.family != "openmpi":
        pytest.skip("this MPI has nothing but ROMIO")
    check(run("[files]", 3, 256, settings=through_romio(mpi)), 256)


def test_file_calls_wait_for_several_aggregators(mpi, run):
    """With sieving, or in a small collective read, these get wrong data without Sluice too."""
    if mpi.family != "openmpi":
        pytest.skip("this MPI has nothing but ROMIO")
    settings = {
        "OMPI_MCA_io_ompio_num_aggregators": "3",
        "OMPI_MCA_fbtl_posix_write_datasieving": "0",
    }
    check(run("a collective write replaces*,an atomic read sees*", 5, 256, settings=settings), 256)


@pytest.mark.parametrize("limit", ["", "1023MiB"], ids=["default", "lowered"])
@pytest.mark.parametrize(
    ("component", "ranks"), [("sm", 1), ("sm", 6), ("lockedfile", 3), ("romio", 5)]
)
def test_the_shared_pointer_past_2_gib(mpi, run, component, ranks, limit):
    """OMPIO, which has the first two components, loses it bare."""
    if mpi.family != "openmpi":
        pytest.skip("this MPI has nothing but ROMIO")
    settings = {"SLUICE_LIMIT": limit, "OMPI_MCA_fcoll": "individual"}
    if component == "romio":
        settings |= {"OMPI_MCA_io": "^ompio", "RANKS_LIBRARY": "romio"}
    else:
        settings["OMPI_MCA_sharedfp"] = component
    options = {"ceiling": False, "settings": settings}
    if not limit:
        bare = run("[far-pointer]", ranks, 256, sluice=False, **options)
        if component == "romio":
            bare.check()
        else:
            bare.check_failure('FAILED on rank . in "the shared pointer keeps count')
    assert "passed" in run("[far-pointer]", ranks, 256, **options).check().stdout


def test_open_mpi_with_no_shared_pointer(mpi, run):
    """What it falls back on across hosts, if the file system has no locks."""
    if mpi.family != "openmpi":
        pytest.skip("this MPI has nothing but ROMIO")
    settings = {"OMPI_MCA_sharedfp": "individual"}
    if mpi.version < (4,):
        bare = run("[no-pointer]", 3, 256, sluice=False, ceiling=False, settings=settings)
        bare.check_failure("Error during datafile file open")
        pytest.skip("this MPI cannot open a file with that component, even without Sluice")
    result = run("[no-pointer]", 3, 256, ceiling=False, settings=settings).check()
    assert "passed" in result.stdout
    assert ["keeps no shared pointer" in line for line in result.sluice_lines] == [True]


def test_a_full_disk_leaves_no_rank_waiting(run):
    check(run("[disk-full]", 3, 256), 256)


def test_small_collective_file_calls_gain_no_message_at_the_default_limit(run):
    result = run("[default]", 3, 256, ceiling=False, settings={"SLUICE_LIMIT": ""})
    assert "passed" in result.check().stdout


@pytest.mark.parametrize("tests", ["[flood]", "[threads-flood]"])
def test_a_flood_of_sends(run, tests):
    check(run(tests, 2, 256), 256)


def test_progress_inside_a_window_lock(run):
    check(run("[lock]", 2, 256), 256)


def test_progress_without_the_helper_thread(mpi, run):
    if "MPIX_Async_start" not in mpi.symbols:
        pytest.skip("this MPI has no hook to fall back on")
    check(run("[progress]", 2, 256, settings={"SLUICE_PROGRESS_THREAD": "off"}), 256)


def test_calls_that_are_rightly_forwarded_whole(run):
    """The MPI itself reports a bad argument."""
    assert "passed" in run("[whole]", 3, 256, ceiling=False).check().stdout


@pytest.mark.parametrize(
    ("tests", "limit", "warning"),
    [
        ("[whole-etype]", "256", "its etype cannot be cut"),
        ("[no-lock]", "256", "cannot lock a file"),
        ("[whole-shared]", "", "only under a lower SLUICE_LIMIT"),
    ],
)
def test_a_file_call_that_cannot_be_split_says_so_once(run, tests, limit, warning):
    result = run(tests, 3, 256, ceiling=False, settings={"SLUICE_LIMIT": limit}).check()
    assert "passed" in result.stdout
    assert [warning in line for line in result.sluice_lines] == [True]


def test_a_shared_pointer_call_through_a_huge_filetype(mpi, run):
    result = run("[whole-filetype]", 2, 256, ceiling=False).check()
    is_split = mpi.family == "mpich" and mpi.version >= (4, 2)
    assert (result.largest <= 256) == is_split
    warned = ["filetype is too large" in line for line in result.sluice_lines]
    assert warned == ([] if is_split else [True])


@pytest.mark.parametrize("group", GROUPS)
def test_bare(run, group):
    """Without Sluice the results are the same, but calls above the limit reach the transport."""
    result = run(f"[{group}]", 3, 256, sluice=False, ceiling=False).check()
    assert (result.largest > 256) == (group != "idle")
