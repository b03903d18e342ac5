"""The driver is the program's to load, and Sluice tells at Init whether it is going to."""

import re
from pathlib import Path

import pytest
from harness import GIB, MIB, Transport, execute
from harness.python import hook_environment, require_mpi4py

pytestmark = pytest.mark.usefixtures("unaware")

WHOLE_MESSAGE, STAGING_LIMIT = 20 * MIB, 8 * MIB
DRIVER = "libcuda.so.1"
REPORT = {"SLUICE_REPORT": "summary"}


def limit_of(result):
    return int(re.search(r"at a limit of (\d+) bytes", result.stderr)[1])


@pytest.fixture
def run(gpu, mpi):
    def run(what, *, linked=(), env=None, **options):
        program = [mpi.link("tests/gpu/libloading-{abi}.a", flags=linked), what, DRIVER]
        env = gpu.environment | (env or {})
        result = mpi.run(program, env=env, transport=Transport(GIB), **options).check()
        assert result.stdout.count("passed") == 2
        return result

    return run


@pytest.fixture
def naming_the_driver(tmp_path):
    source = tmp_path / "runtime.cpp"
    source.write_text(f'const char* opened_on_first_use = "{DRIVER}";')
    return [source]


@pytest.mark.parametrize("what", ["absent", "uninitialised", "late"])
def test_with_no_sign_of_cuda_the_limit_stays(run, what):
    result = run(what)
    assert (result.largest, result.sluice_lines) == (WHOLE_MESSAGE, [])


def test_staging_beyond_the_pool_is_explained_once_and_the_cure_works(run):
    [line] = run("late", env={"SLUICE_GPU_POOL": "16MiB"}).sluice_lines
    assert f"stages {WHOLE_MESSAGE} bytes in one piece" in line
    assert line.endswith("Set SLUICE_LIMIT=8MiB.")
    assert run("late", env={"SLUICE_GPU_POOL": "16MiB"}, limit="8MiB").sluice_lines == []


@pytest.mark.usefixtures("standin_only")
def test_a_program_that_names_the_driver_expects_to_stage_where_there_is_one(
    run, naming_the_driver
):
    assert limit_of(run("late", linked=naming_the_driver, env=REPORT)) == STAGING_LIMIT
    if not any(Path("/dev", name).exists() for name in ("nvidiactl", "dxg")):
        elsewhere = run("absent", linked=naming_the_driver, env=REPORT | {"LD_LIBRARY_PATH": ""})
        assert limit_of(elsewhere) == GIB


def test_so_is_one_with_kernels_in_a_library(run, tmp_path):
    library = tmp_path / "libkernels.so"
    source = '__attribute__((section(".nv_fatbin"))) const char kernels[] = "code";'
    execute(["gcc", "-shared", "-xc", "-", "-o", library], stdin=source).check()
    assert limit_of(run("late", behind=[library], env=REPORT)) == STAGING_LIMIT


def test_so_is_a_python_that_could_import_cupy(gpu, mpi, tmp_path):
    require_mpi4py(mpi)
    (tmp_path / "cupy.py").write_text("raise SystemExit('Sluice must not import this')")
    # Only the current folder is searched after mpi4py, since the real packages may be installed.
    script = "import sys, mpi4py; sys.path = [p for p in sys.path if '-packages' not in p]\n"
    script += "from mpi4py import MPI"
    env = gpu.environment | hook_environment(mpi) | {"SLUICE_REPORT": "summary"}
    for folder, limit in [(tmp_path, STAGING_LIMIT), (Path("/"), GIB)]:
        result = mpi.run([mpi.python, "-c", script], 1, env=env, cwd=folder).check()
        assert f"at a limit of {limit} bytes" in result.stderr, result
