"""What `sluice probe`, `sluice doctor` and the report find out about GPUs."""

import json
import re

import pytest
from harness import GIB, MIB, Transport, execute

pytestmark = pytest.mark.usefixtures("standin_only", "unaware")


@pytest.fixture
def sluice(build):
    if build.sanitizer_flags:
        pytest.skip("the wrapper would preload the sanitizers on launchers and shells")
    return build.wrapper


@pytest.fixture
def probe(sluice, gpu, mpi, tmp_path):
    def run(operations, *layers, **env):
        env |= mpi.environment | gpu.environment | {"OMPI_MCA_osc": "pt2pt"}
        env |= Transport(GIB).environment(judge_room=False, report=tmp_path / "traffic")
        preload = [*layers, *([mpi.yield_library] if mpi.family == "mpich" else [])]
        job = [*mpi.launcher, "-n", "2", "env", f"LD_PRELOAD={':'.join(map(str, preload))}"]
        options = [f"--operations={operations}", "--max-size=128k", "--timeout=60s"]
        output = execute([sluice, "probe", *options, *job], env=env).check().stdout
        return re.findall(r"^device +(.*)$", output, re.MULTILINE), output.splitlines()[-1]

    return run


def test_an_aware_mpi_that_fails_above_32_kib_needs_a_gpu_limit(probe, gpu):
    findings, advice = probe("send,put", gpu.aware_library, "libcuda.so.1")
    assert findings == [
        "send       crashes at 64KiB, passes up to 32KiB",
        "put        crashes at 64KiB, passes up to 32KiB",
        "send       passes up to 64KiB",
        "put        passes up to 64KiB",
    ]
    assert advice == "Use: export SLUICE_GPU_LIMIT=32KiB"


def test_an_mpi_without_cuda_needs_only_sluice(probe):
    findings, advice = probe("allreduce")
    assert findings == ["allreduce  crashes at 256B already", "allreduce  passes up to 256B"]
    assert advice == "Use Sluice with its default settings."


def test_the_probe_stays_within_the_gpus_free_memory(probe, gpu):
    # Two ranks with two buffers each share four fifths of it.
    findings, _ = probe("send", gpu.aware_library, "libcuda.so.1", STANDIN_MEMORY="50000")
    assert findings == ["send       passes up to 8KiB, as far as free memory allows"]


def test_the_doctor_names_the_driver_and_an_mpi_without_cuda(sluice, gpu, mpi):
    command = [sluice, "doctor", "--launcher", mpi.launcher[0]]
    said = execute(command, env=mpi.environment | gpu.environment).stdout
    assert re.search(r"ok +CUDA: driver \d+\.\d+, GPUs: 2\nnote +CUDA-aware MPI: no;", said), said


@pytest.mark.parametrize("check", ["off", "on"])
def test_the_report_gives_a_staged_call_its_own_size(gpu, tmp_path, check):
    path = tmp_path / "report.json"
    env = {"SLUICE_GPU": "stage", "SLUICE_CHECK": check, "SLUICE_REPORT": str(path)}
    gpu.run("Allreduce", aware=True, env=env | {"AWARE_CEILING": str(GIB)}).check()
    [call] = json.loads(path.read_text())["calls"]
    assert call["staged"] > 0 and call["largest_bytes"] == 9 * MIB + 4


OTHER_VENDORS = pytest.mark.parametrize(
    ("vendor", "name"), [("hip6", "AMD"), ("level_zero", "Intel")], indirect=["vendor"]
)


@pytest.fixture
def on_its_host(vendor, mpi, tmp_path):
    """The environment in which the tools find the vendor's runtime by themselves."""
    if "hip" in vendor.preload[0].name:
        (tmp_path / "libamdhip64.so.6").symlink_to(vendor.preload[0])
        for name in ("libhsa-runtime64.so.1", "libstandin.so"):
            (tmp_path / name).symlink_to(vendor.standin_folder / name)
    return mpi.environment | vendor.environment | {"LD_LIBRARY_PATH": str(tmp_path)}


@OTHER_VENDORS
def test_the_doctor_names_another_vendor_and_the_setting(sluice, mpi, on_its_host, name):
    said = execute([sluice, "doctor", "--launcher", mpi.launcher[0]], env=on_its_host).stdout
    assert re.search(f"ok .*: {name}'s .*, GPUs: 2\nnote .*-aware MPI: .*SLUICE_GPU=stage", said)


@OTHER_VENDORS
def test_the_probe_advises_staging_for_another_vendor(sluice, mpi, on_its_host, name):
    command = [sluice, "probe", "--operations=allreduce", "--max-size=1k", "--timeout=60s"]
    said = execute([*command, *mpi.launcher, "-n", "2"], env=on_its_host).check().stdout
    assert f"On the first {name} GPU:" in said
    assert said.splitlines()[-1] == "Use: export SLUICE_GPU=stage"
