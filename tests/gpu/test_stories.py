"""The two failures that Sluice exists for, on any driver. scripts/test-gpu runs these first."""

import pytest
from harness import KIB, SEGFAULT, execute

LIMITED = {"SLUICE_GPU_LIMIT": "32k"}


@pytest.mark.usefixtures("unaware")
def test_a_device_pointer_crashes_an_mpi_without_cuda(gpu):
    gpu.fails("Send", SEGFAULT, sluice=False)


def test_under_sluice_it_passes_with_no_setting(gpu):
    gpu.passes("[common]")


def test_a_put_above_the_gpu_direct_limit_fails(gpu):
    """The window is dynamic, under post/start. Any MPI carries managed memory up to the limit."""
    gpu.fails("Put", "refused MPI_Put", memory="managed", ceiling=32 * KIB, sluice=False)


@pytest.mark.parametrize("memory", ["device", "managed"])
def test_under_the_gpu_limit_it_passes(gpu, memory):
    result = gpu.passes("Put", memory=memory, ceiling=32 * KIB, env=LIMITED)
    assert result.traffic["MPI_Put"].largest == 32 * KIB


def test_the_gpu_limit_holds_in_the_other_common_calls(gpu):
    env = LIMITED | {"SLUICE_GPU": "direct"}
    gpu.passes("[common]~Put", memory="managed", ceiling=32 * KIB, env=env)


def test_each_kind_of_memory_answers_as_sluice_expects(gpu):
    result = execute([gpu.program, "[kinds]"], env=gpu.environment).check()
    assert "All tests passed" in result.stdout
