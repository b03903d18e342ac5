"""The stand-in driver and the played CUDA-aware MPI are as strict as the other tests assume."""

import json
import signal

import pytest
from harness import SEGFAULT, execute

pytestmark = pytest.mark.usefixtures("standin_only")


def test_the_driver_keeps_the_real_ones_rules(gpu):
    result = execute([gpu.program, "[driver]"], env=gpu.environment).check()
    assert "All tests passed" in result.stdout


def test_the_host_cannot_touch_device_memory(gpu):
    result = execute([gpu.program, "host access"], env=gpu.environment)
    assert result.returncode == -signal.SIGSEGV or "SEGV" in result.stdout + result.stderr


@pytest.mark.parametrize(
    "mistake",
    [
        "memory was freed with a copy pending",
        "a dead stream was used",
        "a stream callback called CUDA",
        "cuMemFree is the old ABI",
    ],
)
def test_the_driver_aborts(gpu, mistake):
    result = execute([gpu.program, mistake], env=gpu.environment)
    assert result.returncode == -signal.SIGABRT
    assert f"stand-in driver: {mistake}" in result.stderr


def test_the_driver_is_not_installed(build, standin_folder):
    installed = json.loads((build.folder / "meson-info/intro-installed.json").read_text())
    assert [path for path in installed if "libsluice" in path] != []
    assert [path for path in installed if str(standin_folder) in path] == []


def test_the_played_mpi_takes_device_memory_except_in_its_holes(gpu):
    options = {"aware": True, "sluice": False, "env": {"AWARE_CEILING": str(1 << 30)}}
    gpu.passes("[common]~Iallreduce", **options)
    gpu.fails("Iallreduce", SEGFAULT, **options)
