"""Device buffers on a CUDA-aware MPI that fails above 32 KiB, played by aware.cpp."""

import re

import pytest
from harness import KIB, MIB, SEGFAULT

pytestmark = pytest.mark.usefixtures("standin_only")

LIMITED = {"SLUICE_GPU_LIMIT": "32k"}
UNLIMITED_MPI = {"AWARE_CEILING": str(1 << 30)}
ANOTHER_MPI = {"AWARE_VERSION": "Another MPI"}
OPEN_MPI = {"AWARE_VERSION": "Open MPI v5.0.8"}
MVAPICH = {"AWARE_VERSION": "MVAPICH2 Version : 2.3.7", "MV2_USE_CUDA": "1"}
INVALID_WINDOW = r"Invalid MPI_Win|MPI_ERR_WIN|exit status (45|53)\b"


def staged_calls(result):
    return {line.split(": ")[2] for line in result.sluice_lines if ": staged " in line}


@pytest.mark.parametrize("sluice", [False, True])
def test_without_the_setting_the_put_dies_above_32_kib(gpu, sluice):
    gpu.fails("Put", "refused MPI_Put: 65536 bytes", aware=True, sluice=sluice)


def test_with_it_the_put_passes_from_1_byte_to_4_mib_unstaged(gpu):
    result = gpu.run("Put", aware=True, env=LIMITED | {"SLUICE_LOG": "on"}).check()
    assert f"Put of {4 * MIB}" in result.stdout
    assert result.traffic["MPI_Put"].largest == 32 * KIB
    assert staged_calls(result) == set()


@pytest.mark.parametrize("memory", ["device", "device,host", "host,device"])
def test_device_memory_at_either_end_is_bounded(gpu, memory):
    gpu.passes("[common],[windows]", aware=True, memory=memory, env=LIMITED | ANOTHER_MPI)


def test_host_to_host_chunks_keep_their_size(gpu):
    result = gpu.passes("Send", aware=True, memory="host", env=LIMITED)
    assert result.largest >= MIB


@pytest.mark.parametrize(
    "group", ["messages", "partitioned", "collectives", "intercomm", "neighbours", "rma", "files"]
)
def test_every_call_and_form_is_bounded_or_staged(gpu, group):
    env = {"SLUICE_GPU_LIMIT": "2000", "AWARE_CEILING": "2000", "RANKS_ONLY_GPU_LIMIT": "1"}
    # Rank 0 writes in atomic mode. From host memory it would go whole, and OMPIO tears such writes.
    memory = "device,mixed,mixed" if group == "files" else "mixed"
    gpu.passes(f"[{group}]", 3, aware=True, memory=memory, around=2000, env=env)


def test_auto_stages_only_the_holes(gpu):
    result = gpu.run("[common]", aware=True, env=UNLIMITED_MPI | {"SLUICE_LOG": "on"}).check()
    assert staged_calls(result) == {"MPI_Iallreduce"}


def test_direct_does_not_stage_even_those(gpu):
    gpu.fails("Iallreduce", SEGFAULT, aware=True, env=UNLIMITED_MPI | {"SLUICE_GPU": "direct"})


def test_direct_leaves_the_programs_streams_alone(gpu):
    result = gpu.passes("[direct]", aware=True, env=LIMITED | {"SLUICE_GPU": "direct"})
    assert result.largest == 32 * KIB


def test_a_window_in_managed_memory_is_bounded(gpu):
    result = gpu.passes("[locks]", aware=True, memory="managed", env=LIMITED)
    assert result.traffic["MPI_Put"].largest == 32 * KIB


@pytest.mark.parametrize(
    ("kinds", "staged"), [("mpi,system,cuda:device", False), ("mpi,cuda:host,rocm", True)]
)
def test_an_mpi_may_list_cuda_among_its_kinds_of_memory(gpu, mpi, kinds, staged):
    if "MPI_Info_get_string" not in mpi.symbols:
        pytest.skip("this MPI is older than the kinds of memory")
    env = UNLIMITED_MPI | {"AWARE_KINDS": kinds, "SLUICE_LOG": "on"}
    assert bool(staged_calls(gpu.run("Send", aware=True, env=env).check())) == staged


def test_stage_gives_the_mpi_no_device_memory(gpu):
    gpu.passes("[common]", aware=True, env={"AWARE_CEILING": "0", "SLUICE_GPU": "stage"})


def test_open_mpi_is_given_no_accumulate_to_device_memory(gpu):
    result = gpu.run("[barred]", aware=True, memory="device,host", env=OPEN_MPI).check()
    assert re.search("MPI_Accumulate.*GPU memory.*SLUICE_GPU=stage", " ".join(result.sluice_lines))
    gpu.passes("[windows]", aware=True, memory="managed", env=OPEN_MPI | UNLIMITED_MPI)
    gpu.passes("[windows]", aware=True, env=OPEN_MPI | {"SLUICE_GPU": "stage"})


def test_open_mpi_is_given_a_device_origin_only_for_a_device_target(gpu):
    env = OPEN_MPI | UNLIMITED_MPI | {"SLUICE_LOG": "on"}
    result = gpu.run("Put", aware=True, memory="device,host", env=env).check()
    staging = {line.split(" on ")[0] for line in result.sluice_lines if "Put: staged" in line}
    assert staging == {"sluice: rank 0"}


def test_a_window_that_the_mpi_refuses_is_mirrored(gpu):
    env = UNLIMITED_MPI | {"AWARE_NO_WINDOWS": "1"}
    gpu.fails("[mirrors]", INVALID_WINDOW, aware=True, env=env | {"SLUICE_GPU": "direct"})
    gpu.passes("[windows],[mirrors]", aware=True, env=env)


def test_a_large_file_access_is_staged_in_chunks_at_any_limit(gpu):
    result = gpu.passes("[file]", 1, aware=True)
    assert result.largest == 8 * MIB


def test_a_check_names_what_would_be_staged_and_stages_nothing(gpu):
    env = UNLIMITED_MPI | {"SLUICE_CHECK": "on", "SLUICE_REPORT": "summary", "SLUICE_LOG": "on"}
    result = gpu.run("[common]~Iallreduce", aware=True, env=env | {"SLUICE_GPU": "stage"}).check()
    found = set(re.findall(r"(MPI_\w+): would stage \d+ bytes", result.stderr))
    calls = ["Send", "Recv", "Bcast", "Allreduce", "Alltoallv", "Put", "Win_attach"]
    assert found == {f"MPI_{call}" for call in calls}
    assert re.search(r"MPI_Win_attach +0 +2 +0 +4194304", result.stderr)
    assert staged_calls(result) == set()

    result = gpu.fails("Allreduce,Iallreduce", SEGFAULT, aware=True, env=env)
    assert set(re.findall(r"(MPI_\w+): would stage", result.stderr)) == {"MPI_Iallreduce"}


def test_off_ignores_the_limit(gpu):
    gpu.fails("Put", "refused MPI_Put", aware=True, env=LIMITED | {"SLUICE_GPU": "off"})


@pytest.mark.parametrize(
    ("env", "chunk"), [({}, 8 * KIB), ({"MV2_GPUDIRECT_LIMIT": "16384"}, 16 * KIB)]
)
def test_rma_follows_mvapichs_own_limit(gpu, env, chunk):
    result = gpu.passes("Put", aware=True, env=MVAPICH | env)
    assert result.traffic["MPI_Put"].largest == chunk


def test_mvapichs_limit_leaves_messages_alone(gpu):
    assert gpu.passes("Send", aware=True, env=MVAPICH | UNLIMITED_MPI).largest > 9 * MIB


def test_mvapich_plus_has_no_such_limit(gpu):
    env = UNLIMITED_MPI | {"AWARE_VERSION": "MVAPICH Version: 4.0", "MVP_ENABLE_GPU": "1"}
    assert gpu.passes("Put", aware=True, env=env).largest == 4 * MIB


def test_mvapichs_variables_mean_nothing_to_another_mpi(gpu):
    env = UNLIMITED_MPI | ANOTHER_MPI | {"MV2_USE_CUDA": "1"}
    assert gpu.passes("Put", aware=True, env=env).largest == 4 * MIB
