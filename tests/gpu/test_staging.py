"""Device buffers on an MPI that cannot take them."""

import re
from dataclasses import replace

import pytest
from harness import MIB, SEGFAULT
from harness.build import output_of

COMMON = ["strided Bcast", "Allreduce", "Iallreduce", "Alltoallv", "Put"]
STAGE = {"SLUICE_GPU": "stage"}

# Open MPI's single copy overruns a truncated receive.
NO_SINGLE_COPY = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma"}

# Of tests/ranks. Its windows are in host memory, and the origin buffers in the chosen kind.
GROUPS = ["messages", "requests", "errors", "programs", "progress", "partitioned", "collectives"]
GROUPS += ["intercomm", "neighbours", "rma", "files", "threads"]


@pytest.mark.usefixtures("unaware")
@pytest.mark.parametrize("test", COMMON)
def test_bare_it_crashes(gpu, test):
    # Open MPI's default component would retry the Put for ever, on EFAULT.
    gpu.fails(test, SEGFAULT, sluice=False, env={"OMPI_MCA_osc": "pt2pt"})


def test_ranks_with_different_kinds_of_memory(gpu):
    gpu.passes("[common]", 3, memory="managed,mapped,host")


@pytest.mark.parametrize(
    ("group", "memory", "ranks", "limit"),
    [(group, "mixed", 3, 1000) for group in GROUPS]
    + [(group, "device", 2, 256) for group in ("collectives", "rma", "files")],
)
def test_every_call_and_form(gpu, group, memory, ranks, limit):
    env = NO_SINGLE_COPY if group == "errors" else {}
    gpu.passes(f"[{group}]", ranks, memory=memory, limit=limit, env=env)


@pytest.mark.parametrize(
    ("tests", "memory"),
    [("[staging],[contexts]", "device"), ("[reset]", "device"), ("[own]", "mapped")],
)
def test_awkward_memory_and_contexts(gpu, tests, memory):
    gpu.passes(tests, memory=memory, env=STAGE)


@pytest.mark.parametrize(
    ("memory", "ranks", "settings"),
    [("device", 2, {}), ("pooled,host,managed", 3, {"SLUICE_LIMIT": "3000"})],
)
def test_mirrored_windows(gpu, memory, ranks, settings):
    gpu.passes("[windows],[mirrors]", ranks, memory=memory, env=STAGE | settings)


def test_mirrored_windows_over_ucx_between_hosts(gpu, mpi):
    """There, MPICH 5.0 loses the message of a wildcard receive that is posted late."""
    if mpi.family != "mpich":
        pytest.skip("only MPICH can be told that its ranks share no host")
    env = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self"}
    gpu.passes("[mirrors]", env=STAGE | env)


def test_sendrecv_replace_does_not_wait_for_room_in_the_pool(gpu):
    gpu.passes("[replace]", env=STAGE | {"SLUICE_GPU_POOL": "4MiB"})


@pytest.mark.parametrize("sluice", [False, True])
def test_a_window_in_managed_memory_works_under_locks(gpu, sluice):
    gpu.passes("[locks]", memory="managed", sluice=sluice)


def test_between_hosts_a_window_in_managed_memory_is_mirrored(gpu, build, unaware):
    apart = replace(gpu, preload=(build.target("tests/harness/libown_host.so"),))
    result = apart.run("[mirrors],[passive]", memory="managed").check()
    assert re.search("(?s)MPI_Put.*stale.*SLUICE_GPU=direct", result.stderr)
    apart.passes("[locks]", memory="managed", env={"SLUICE_GPU": "direct"})


def test_passive_target_on_a_mirror_is_explained(gpu):
    result = gpu.run("[passive]", env=STAGE).check()
    assert re.search("MPI_Put.*GPU memory.*fence", " ".join(result.sluice_lines))


@pytest.mark.usefixtures("unaware")
@pytest.mark.parametrize("mode", ["direct", "off"])
def test_staging_can_be_turned_off(gpu, mode):
    gpu.fails("Send", SEGFAULT, env={"SLUICE_GPU": mode})


def test_the_log_names_staged_calls(gpu):
    result = gpu.run("Allreduce", env=STAGE | {"SLUICE_LOG": "on"}).check()
    assert "MPI_Allreduce: staged" in result.stderr


def test_no_gpu_library_is_linked(build):
    libraries = [build.libsluice, *build.libsluice.parent.glob("sluice/*.so")]
    needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", *libraries))
    assert "libc.so.6" in needed
    assert [name for name in needed if re.search("cuda|hip|hsa|libze", name)] == []


@pytest.mark.usefixtures("standin_only")
class TestOnTheStandIn:
    def test_few_copies_and_queries(self, gpu):
        gpu.passes("[counted]")

    def test_the_primary_context_is_not_rebuilt_for_each_copy(self, gpu):
        gpu.passes("[woken]", memory="mapped", env=STAGE | {"GPU_KEEPS_HANDLES": "1"})

    def test_each_context_pins_its_own_slabs(self, gpu):
        gpu.passes("[pins]", env=STAGE)

    def test_staging_costs_the_bytes_and_not_the_span(self, gpu):
        gpu.passes("[sparse]", env=STAGE | {"SLUICE_GPU_POOL": "1MiB"})

    def test_sendrecv_replace_keeps_to_the_pool(self, gpu):
        gpu.passes("[swap]", env=STAGE)

    def test_strides_above_the_largest_pitch(self, gpu):
        gpu.passes("strided Bcast", env={"STANDIN_MAX_PITCH": "1023"})

    @pytest.mark.parametrize(
        ("env", "least", "most"),
        [
            ({}, 1, 64 * MIB),
            ({"SLUICE_GPU_POOL": "4MiB"}, 1, 4 * MIB),
            ({"STANDIN_PINNED_CAP": "0"}, 0, 0),
        ],
    )
    def test_pinned_memory_is_bounded(self, gpu, env, least, most):
        pinned = re.search(r"most pinned bytes: (\d+)", gpu.passes("[pool]", env=env).stdout)
        assert least <= int(pinned[1]) <= most

    def test_copies_overlap_transfers(self, gpu):
        gpu.passes("[overlap]", aware=True, env=STAGE)

    def test_an_error_names_the_cuda_call(self, gpu):
        said = " ".join(gpu.run("[failures]").check().sluice_lines)
        for call in ("cuCtxPushCurrent", "cuEventRecord", "cuMemcpyAsync", "cuMemcpy2DAsync"):
            assert re.search(f"{call}(_v2)? failed with CUDA_ERROR_UNKNOWN", said)

    def test_host_buffers_outlive_the_gpu(self, gpu):
        gpu.passes("[aftermath]")

    def test_adjacent_allocations(self, gpu):
        gpu.passes("[adjacent]", env={"STANDIN_GUARD_PAGES": "0"})

    def test_a_fault_in_the_middle_of_a_send_ends_the_job(self, gpu):
        result = gpu.fails("[fatal]", "cut short: cuMemcpyAsync failed with .*ILLEGAL_ADDRESS")
        assert "the call returned" not in result.stderr
