"""Runs jobs over the stand-in driver or, with --real-gpu, over NVIDIA's."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from harness import GIB, Mpi, Result, Transport
from harness.steering import digest


@pytest.fixture(scope="session")
def standin_folder(build):
    if not (build.folder / "tests/gpu/driver").exists():
        pytest.skip("the build found no cuda.h; name its folder with -Dgpu_headers")
    return build.target("tests/gpu/driver/libcuda.so.1").parent


@pytest.fixture(scope="session")
def driver_environment(standin_folder, pytestconfig):
    if pytestconfig.option.real_gpu:
        return {}
    folders = [str(standin_folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {"LD_LIBRARY_PATH": ":".join(folders), "STANDIN_SEED": str(pytestconfig.option.seed)}


@pytest.fixture(scope="session")
def standin_only(pytestconfig):
    if pytestconfig.option.real_gpu:
        pytest.skip("this needs the stand-in driver's counters, faults or address space")


@pytest.fixture
def unaware(mpi):
    if mpi.name not in ("debian-mpich", "debian-openmpi"):
        pytest.skip("only Debian's MPIs are known to be built without CUDA")


@dataclass
class Gpu:
    """Runs the Catch2 tests of this folder and of tests/ranks, with their buffers in GPU memory."""

    mpi: Mpi
    standin_folder: Path
    environment: dict
    cwd: Path
    test: pytest.Item
    driver: str = "libcuda.so.1"
    preload: tuple[Path, ...] = ()

    def link(self, *archives) -> Path:
        # By soname and with no run path, so that the environment chooses the driver.
        return self.mpi.link(*archives, flags=[f"-L{self.standin_folder}", f"-l:{self.driver}"])

    @property
    def program(self) -> Path:
        archives = ("tests/gpu/libgpu-{abi}.a", "tests/ranks/libranks-{abi}.a")
        return self.link(*archives, "tests/harness/libcatch_main.a")

    @property
    def aware_library(self) -> Path:
        return self.mpi.interposer("tests/gpu/libaware-{abi}.a")

    def run(self, tests, ranks=2, *, memory="device", aware=False, env=(), **options) -> Result:
        """With `aware`, the MPI plays a CUDA-aware one. `around` is the size that tests aim at."""
        if aware and self.test.config.option.real_gpu:
            pytest.skip("the played MPI reaches only the stand-in's memory")
        if aware and "MPIX_Query_cuda_support" not in self.mpi.symbols:
            pytest.skip("this MPI has no MPIX_Query_cuda_support to answer")
        settings = self.environment | {
            "GPU_MEMORY": memory,
            "RANKS_LIMIT": str(options.pop("around", options.get("limit", 100_000))),
            "RANKS_LIBRARY": "{}-{}.{}".format(self.mpi.family, *self.mpi.version),
            "OMPI_MCA_osc_rdma_network_max_amo": "0",  # Its network atomics drop what they fetch.
        }
        if not self.mpi.name.startswith("debian"):  # It may keep streams and contexts of its own.
            settings["GPU_KEEPS_HANDLES"] = "1"
        library = self.aware_library if aware else None
        ceiling = options.pop("ceiling", options.get("limit", GIB))
        result = self.mpi.run(
            [self.program, "--reporter=ranks", tests],
            ranks,
            env=settings | dict(env),
            transport=Transport(ceiling, library=library),
            behind=self.preload,
            cwd=self.cwd,
            **options,
        )
        return digest(result, self.test)

    def passes(self, tests, ranks=2, **options) -> Result:
        """The data is right, and Sluice has nothing to say."""
        result = self.run(tests, ranks, **options).check()
        assert "passed" in result.stdout
        assert "passed 0 " not in result.stdout
        assert result.sluice_lines == []
        return result

    def fails(self, tests, symptom, ranks=2, **options) -> Result:
        """The job dies in the MPI with that symptom, and not of wrong data or a timeout."""
        result = self.run(tests, ranks, **options).check_failure(symptom)
        assert "offset of the first wrong byte" not in result.stderr, result
        return result


@pytest.fixture
def gpu(mpi, standin_folder, driver_environment, pytestconfig, tmp_path, request):
    random = {
        "RANKS_SEED": str(pytestconfig.option.seed),
        "RANKS_ROUNDS": str(max(1, pytestconfig.option.rounds // 2)),
    }
    return Gpu(mpi, standin_folder, driver_environment | random, tmp_path, request.node)


@pytest.fixture
def vendor(gpu, build, request):
    """The same over another vendor's stand-in: "hip5" to "hip7", or "level_zero"."""

    def library(name):
        return build.target(f"tests/gpu/vendors/{name}")

    folder = library("libstandin.so").parent
    env = gpu.environment | {"LD_LIBRARY_PATH": str(folder)}
    if request.param == "level_zero":
        if "liblevel_zero_driver.so" not in (build.folder / "build.ninja").read_text():
            pytest.skip("the build found no Level Zero loader (Debian: libze-dev)")
        preload = (library("liblevel_zero_program.so"),)
        env["ZE_ENABLE_ALT_DRIVERS"] = str(library("liblevel_zero_driver.so"))
        for check in ("VALIDATION_LAYER", "PARAMETER_VALIDATION", "HANDLE_LIFETIME"):
            env[f"ZE_ENABLE_{check}"] = "1"
        env["GPU_KEEPS_HANDLES"] = "1"
    else:
        preload = (library(f"libamdhip64-{request.param[-1]}.so"),)
    return replace(
        gpu, standin_folder=folder, driver="libstandin.so", environment=env, preload=preload
    )
