"""Device memory that Sluice cannot ask about, on an MPI that carries it. Any touch of it faults."""

from dataclasses import replace

import pytest
from harness import MIB, Transport, execute

pytestmark = pytest.mark.usefixtures("standin_only")

# Between them these meet every copy that Sluice makes of the program's data.
CALLS = "[messages],[errors],every collective,every collective in place"
MPI = {"AWARE_NO_HOLES": "1", "AWARE_CEILING": "2000", "RANKS_ROUNDS": "2"}
# Open MPI's single copy overruns a truncated receive.
MPI |= {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma"}


@pytest.mark.usefixtures("unaware")  # An MPI built with CUDA would load the stand-in a second time.
def test_the_gpu_limit_splits_another_vendors_memory_untouched(gpu, build):
    amd = replace(gpu, driver=build.target("tests/gpu/driver/libamdhip64.so.6").name)
    amd.passes(CALLS, aware=True, around=2000, env=MPI | {"SLUICE_GPU_LIMIT": "2000"})


def test_so_does_the_limit_with_cuda_switched_off(gpu):
    env = MPI | {"SLUICE_GPU": "off"}
    gpu.passes("every collective in place", 3, aware=True, limit=2000, env=env)


@pytest.mark.usefixtures("unaware")
@pytest.mark.parametrize(
    ("library", "limit"),
    [("libze_loader.so.1", 4096), ("libhsa-runtime64.so.1", 4096), ("libother.so", 20 * MIB)],
)
def test_a_foreign_runtime_puts_all_memory_under_the_gpu_limit(mpi, tmp_path, library, limit):
    execute(["gcc", "-shared", "-xc", "-", "-o", tmp_path / library]).check()
    program = [mpi.link("tests/gpu/libloading-{abi}.a"), "absent", "libcuda.so.1"]
    env = {"SLUICE_GPU_LIMIT": "4096"}
    result = mpi.run(program, behind=[tmp_path / library], env=env, transport=Transport()).check()
    assert result.largest == limit
