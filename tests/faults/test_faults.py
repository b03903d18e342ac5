"""Correct programs that a protocol for split messages easily breaks. Each passes bare too."""

import re
from pathlib import Path

import pytest
from harness import KIB, MIB, Transport
from harness.fortran import compile_fortran
from harness.mpi import over
from harness.networks import SHORT_RECEIVES, settings_for
from harness.python import require_mpi4py

HERE = Path(__file__).parent
LIMIT = 4 * KIB  # As in flags.h.
TIMEOUT = 90

# Fortran calls that crash in their Wait, without Sluice too.
CRASH_BARE = {
    ("openmpi", 4): "MPI_Ialltoallw MPI_Ineighbor_alltoallw",
    ("openmpi", 5): "MPI_Ineighbor_alltoallv",
}


@pytest.fixture(
    params=[pytest.param(False, marks=pytest.mark.variant), True], ids=["bare", "split"]
)
def sluice(request):
    return request.param


@pytest.fixture
def run(mpi, sluice, tmp_path):
    def run(program, scenario, ranks=2, limit=LIMIT, **options):
        program = mpi.compile(HERE / program) if isinstance(program, str) else program
        options = {"transport": Transport(limit if sluice else None), "timeout": TIMEOUT} | options
        return mpi.run(
            [program, scenario], ranks, sluice=sluice, limit=limit, cwd=tmp_path, **options
        )

    return run


@pytest.fixture
def check(run):
    def check(*arguments, **options):
        result = run(*arguments, **options).check()
        assert "finished" in result.stdout and result.sluice_lines == [], result

    return check


def require(mpi, name):
    if name not in mpi.symbols:
        pytest.skip(f"this MPI has no {name}")


def test_a_head_that_is_held_back_keeps_its_tail(check):
    check("pairing.c", "head_held_back", 3, MIB)


def test_a_truncation_inside_sendrecv_frees_its_sender(mpi, check):
    if (mpi.family, mpi.version[0]) == ("mpich", 3):
        pytest.skip("this MPI never returns from such a call")
    check("pairing.c", "both_truncate_in_sendrecv", env=SHORT_RECEIVES)


def test_a_synchronous_send_whose_cancel_fails_waits_for_its_receive(mpi, check):
    if mpi.family != "openmpi":
        pytest.skip("other MPIs may cancel the send, or crash")
    check("pairing.c", "cancelled_but_synchronous")


def test_receives_that_share_a_buffer_end_and_draw_a_warning(run, sluice):
    result = run("pairing.c", "one_buffer_for_all", 3).check()
    assert "finished" in result.stdout
    assert ("pending on one buffer" in result.stderr) == sluice, result


@pytest.mark.parametrize("scenario", ["short_after_truncated", "truncations_not_yet_seen"])
def test_no_message_gains_a_truncated_ones_tail(check, scenario):
    check("pairing.c", scenario, env=SHORT_RECEIVES)


@pytest.mark.parametrize(
    "scenario", ["many_cancelled", "cancelled_after_a_test", "cancelled_to_self"]
)
def test_a_cancelled_send_returns_and_leaves_nothing(mpi, check, scenario):
    if (mpi.family, mpi.version[0]) != ("mpich", 3):
        pytest.skip("only MPICH 3 can cancel a send")
    check("pairing.c", scenario)


def test_messages_that_may_overtake_stay_whole(check):
    check("pairing.c", "overtaking")


@pytest.mark.parametrize("scenario", ["unasked_calls", "send_waits_for_its_receive"])
def test_little_is_sent_unasked(mpi, check, sluice, scenario):
    if (mpi.family, sluice, scenario) == ("intel", False, "send_waits_for_its_receive"):
        pytest.skip("Intel MPI buffers a message of this length")
    check("flow.c", scenario)


def test_no_chunk_is_sent_before_its_receive_is_posted(check):
    check("flow.c", "no_chunk_outruns_its_receive", env={"SLUICE_PROGRESS_THREAD": "off"})


@pytest.mark.parametrize("scenario", ["two_in_order", "two_in_reverse"])
def test_a_transport_that_holds_few_unexpected_messages(mpi, check, scenario):
    check("flow.c", scenario, env=settings_for(mpi, "libfabric"))


def test_a_thread_that_blocked_earlier_moves_messages(check):
    check("progress.c", "thread_blocked_earlier")


@pytest.mark.parametrize("scenario", ["buffer_flush", "comm_flush_buffer", "comm_detach_buffer"])
def test_messages_move_while_a_buffer_is_emptied(mpi, check, scenario):
    require(mpi, "MPI_Buffer_flush")
    check("progress.c", scenario, limit=MIB)


def test_a_request_is_not_called_complete_early(mpi, check):
    require(mpi, "MPIX_Request_is_complete")
    check("progress.c", "request_is_complete", limit=64 * KIB)


def test_messages_move_during_win_wait(mpi, check):
    env = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_osc": "ucx"}
    env |= {"OMPI_MCA_opal_common_ucx_tls": "any", "OMPI_MCA_opal_common_ucx_devices": "any"}
    if mpi.family == "openmpi" and not mpi.suffix and not any(mpi.prefix.glob("lib/libucp.so*")):
        pytest.skip("this Open MPI has no UCX")
    check("progress.c", "win_wait", limit=64 * KIB, env=env)


def test_messages_move_while_their_sender_polls_a_window(check):
    check("progress.c", "polling_a_window")


def test_an_absent_sender_holds_up_no_other(check):
    check("progress.c", "absent_sender", 3, 128 * KIB)


def test_a_child_sends_what_it_owes_before_it_ends(mpi, check):
    if mpi.family == "intel" or (mpi.family, mpi.version) == ("mpich", (4, 0)):
        pytest.skip("this MPI has no dynamic processes here")
    if mpi.family == "mvapich":
        pytest.skip("MVAPICH hangs here without Sluice too")
    env = settings_for(mpi, "tcp") if mpi.family == "openmpi" else over("tcp")
    check("progress.c", "child_finalizes_first", 1, env=env)


def test_a_python_op_waits_for_no_lock_that_the_program_holds(mpi, check):
    require_mpi4py(mpi)
    check(mpi.python, HERE / "python_op.py", limit=4 * MIB)


@pytest.mark.parametrize(
    "scenario", ["truncated_beside_a_long_receive", "truncated_in_a_long_sendrecv"]
)
def test_an_error_goes_to_its_own_communicators_handler(check, scenario):
    check("handlers.c", scenario)


@pytest.mark.parametrize("scenario", ["handler_calls_mpi", "generalized_request_calls_mpi"])
def test_a_callback_may_call_mpi(check, scenario):
    check("handlers.c", scenario, env=SHORT_RECEIVES)


def test_a_handler_may_abort(run):
    run("handlers.c", "handler_aborts", 1).check_failure(r"^exit status 7\n")


def test_a_null_buffer_with_wrapped_displacements_is_an_error(mpi, run, sluice, tmp_path):
    if mpi.family == "openmpi" and not sluice:
        pytest.skip("Open MPI does not look at the buffer")
    result = run("handlers.c", "null_buffer_with_wrapped_displacements", 4, "", transport=None)
    assert (tmp_path / "MPI_ERR_BUFFER").exists(), result


def test_open_mpi_4s_persistent_collectives(mpi, check):
    require(mpi, "MPIX_Bcast_init")
    check("extensions.c", "every_one", 3)


@pytest.fixture(params=["MPIF_H", "USE_MPI_F08"])
def fortran(mpi, request):
    source = HERE / "bindings.f90"
    flags = []
    if "MPIX_Bcast_init" in mpi.symbols:
        names = re.findall(r"MPI_(\w+_init)\b", source.read_text())
        flags += [
            "-DHAS_PERSISTENT",
            "-DEXTENSIONS",
            *(f"-DMPI_{name}=MPIX_{name}" for name in names),
        ]
    elif "MPI_Bcast_init" in mpi.symbols:
        flags.append("-DHAS_PERSISTENT")
    return compile_fortran(mpi, source, request.param, flags)


def test_a_fortran_handler_sees_a_truncation(check, fortran):
    check(fortran, "handler_sees_truncation", 3, 64 * KIB, env=SHORT_RECEIVES)


def test_fortrans_collectives_with_arrays(mpi, check, fortran):
    """Freed memory is overwritten, so that an array which is freed too early does harm."""
    left_out = CRASH_BARE.get((mpi.family, mpi.version[0]), "")
    check(fortran, "collectives", 3, 64 * KIB, env={"MALLOC_PERTURB_": "165", "LEFT_OUT": left_out})
