"""What scripts/test-gpu adds: programs that need a real GPU, and the benchmark."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import execute
from harness.python import hook_environment

HERE = Path(__file__).parent


def needs_real_gpu(pytestconfig, reason):
    if not pytestconfig.option.real_gpu:
        pytest.skip(f"{reason} needs a real GPU: run scripts/test-gpu on one")


def passed_on_both_ranks(result):
    return result.check().stdout.count("passed") == 2 and result.sluice_lines == []


def test_a_cuda_runtime_program(mpi, pytestconfig, tmp_path):
    if not pytestconfig.option.gpu_benchmark:
        needs_real_gpu(pytestconfig, "the CUDA runtime")
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    nvcc = shutil.which("nvcc", path=f"{toolkit}/bin:{os.environ['PATH']}")
    if nvcc is None:
        pytest.skip("there is no nvcc on PATH or under CUDA_HOME")
    flags = [flag for flag in mpi.flags() if flag.startswith(("-I", "-L", "-l"))]
    flags += ["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
    flags += ["-Xlinker", f"-rpath={mpi.library.parent}", "-Xlinker", "--allow-shlib-undefined"]
    # Code for the GPU that is there runs even on a driver older than the toolkit.
    flags += ["-arch=native"] if pytestconfig.option.real_gpu else []
    execute([nvcc, HERE / "runtime.cu", "-o", tmp_path / "runtime", *flags], timeout=300).check()
    needs_real_gpu(pytestconfig, "it compiles, but the CUDA runtime")
    assert passed_on_both_ranks(mpi.run(tmp_path / "runtime", env={"SLUICE_GPU": "stage"}))


def test_cupy_with_mpi4py(mpi, pytestconfig):
    needs_real_gpu(pytestconfig, "CuPy")
    probe = "import cupy; from mpi4py import MPI; assert MPI.COMM_WORLD.size == 2"
    for python in filter(Path.exists, (mpi.python, Path(sys.executable))):
        if mpi.run([python, "-c", probe], sluice=False).ok:
            client = [python, HERE / "cupy_client.py"]
            assert passed_on_both_ranks(mpi.run(client, env=hook_environment(mpi)))
            return
    pytest.skip(f"{mpi.python} lacks CuPy, or an mpi4py for this MPI")


@pytest.mark.big
def test_bandwidth(gpu, mpi, pytestconfig, capsys):
    """Checks the data. The speeds are only reported."""
    if not pytestconfig.option.gpu_benchmark:
        pytest.skip("scripts/test-gpu runs this benchmark")
    program = gpu.link("tests/gpu/libbandwidth-{abi}.a")
    env = gpu.environment | {"SLUICE_GPU": "stage"}

    def times(way, **options):
        lines = mpi.run([program, way], env=env, **options).check().stdout.splitlines()
        return {shape: float(time) for shape, time in (line.split(": ") for line in lines)}

    by_hand, staged = times("by-hand", sluice=False), times("direct")
    assert staged.keys() == by_hand.keys()
    real = pytestconfig.option.real_gpu
    note = "at 256 MiB the target is 1.5" if real else "stand-in: no measure of a GPU"
    with capsys.disabled():
        print(f"\n{mpi.name:20} {'by hand, µs':>12} {'staged, µs':>12}  times as fast ({note})")
        for shape, time in staged.items():
            print(f"{shape:20} {by_hand[shape]:12.1f} {time:12.1f}  {by_hand[shape] / time:.2f}")
