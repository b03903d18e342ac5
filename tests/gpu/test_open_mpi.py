"""A real CUDA-aware MPI, over either driver: scripts/test openmpi=5 has one, from conda-forge."""

import pytest
from harness import SEGFAULT

# The stand-in serves neither UCX's use of CUDA nor copies between processes.
WITH_CUDA = {
    "OMPI_MCA_opal_cuda_support": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,sm",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_coll": "^ucc",
}


@pytest.fixture(autouse=True)
def built_with_cuda(mpi):
    if not (mpi.prefix / "lib/openmpi/mca_accelerator_cuda.so").exists():
        pytest.skip("this is not an Open MPI 5 built with CUDA")


def test_bare_its_nonblocking_reduction_crashes(gpu):
    gpu.fails("Iallreduce", SEGFAULT, sluice=False, env=WITH_CUDA)


def test_auto_stages_that_call_and_no_other(gpu):
    result = gpu.run("[common]~Put", env=WITH_CUDA | {"SLUICE_LOG": "on"}).check()
    staged = [line for line in result.sluice_lines if ": staged " in line]
    assert staged != []
    assert [line for line in staged if "MPI_Iallreduce" not in line] == []


def test_the_gpu_limit_splits_a_message_unstaged(gpu):
    env = WITH_CUDA | {"SLUICE_GPU_LIMIT": "32k", "SLUICE_LOG": "on"}
    result = gpu.run("Send", env=env).check()
    assert "MPI_Send: split 100004 bytes at a limit of 32768" in result.stderr
    assert [line for line in result.sluice_lines if "MPI_Send: staged" in line] == []


def test_auto_on_the_transports_that_it_chooses_itself(gpu, pytestconfig):
    if not pytestconfig.option.real_gpu:
        pytest.skip("UCX needs a real GPU: run scripts/test-gpu on one")
    gpu.passes("[common],[windows]", env={"OMPI_MCA_opal_cuda_support": "1"})


def test_its_device_windows_get_a_mirror(gpu):
    gpu.fails("Put", "MPI_Win_attach", sluice=False, env=WITH_CUDA)
    gpu.passes("Put,[windows],[mirrors]", env=WITH_CUDA)


def test_device_origins_are_staged_for_its_host_windows(gpu):
    gpu.passes("Put", memory="device,host", env=WITH_CUDA)
