"""AMD's and Intel's memory, on stand-ins: choose with -k hip or -k level_zero."""

import re
from pathlib import Path

import pytest
from harness import KIB, SEGFAULT, execute
from harness.build import REPOSITORY, output_of

pytestmark = pytest.mark.usefixtures("standin_only", "unaware")

STAGE = {"SLUICE_GPU": "stage"}
NO_SINGLE_COPY = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma"}
GROUPS = ["messages", "requests", "errors", "progress", "partitioned", "collectives", "intercomm"]
GROUPS += ["neighbours", "rma", "files", "threads"]
HIPS = ["hip5", "hip6", "hip7"]


def on(*vendors):
    return pytest.mark.parametrize("vendor", vendors, indirect=True)


each_vendor = on("hip6", "level_zero")


@on(pytest.param("hip5", marks=pytest.mark.variant), "hip7", "level_zero")
def test_asked_to_it_stages_every_kind_of_memory(vendor):
    vendor.passes("[common],[windows]", 3, memory="device,pinned,managed", env=STAGE)


@each_vendor
@pytest.mark.variant
@pytest.mark.parametrize("group", GROUPS)
def test_every_call_and_form(vendor, group):
    vendor.passes(f"[{group}]", 3, memory="mixed", limit=1000, env=STAGE | NO_SINGLE_COPY)


@each_vendor
def test_mirrors_strided_data_and_the_pool(vendor):
    result = vendor.passes("[mirrors],[pool],strided data moves in 2D copies", env=STAGE)
    assert int(re.search(r"most pinned bytes: (\d+)", result.stdout)[1]) > 0


@each_vendor
def test_the_gpu_limit_splits_device_memory_unstaged(vendor):
    env = {"SLUICE_GPU_LIMIT": "32k", "SLUICE_LOG": "on", "AWARE_VERSION": "Another MPI"}
    result = vendor.run("Put", aware=True, env=env).check()
    assert result.traffic["MPI_Put"].largest == 32 * KIB
    assert "staged" not in result.stderr
    assert vendor.run("Send", aware=True, memory="host", env=env).check().largest > 32 * KIB


@each_vendor
def test_unasked_it_only_names_the_vendor_and_the_setting(vendor, request):
    name = "AMD" if "hip" in request.node.callspec.id else "Intel"
    said = " ".join(vendor.fails("Allreduce", SEGFAULT).sluice_lines)
    assert re.search(f"cannot take {name} device pointers.*SLUICE_GPU=stage", said)


@on("hip6")
def test_unasked_it_leaves_memory_that_the_cpu_reaches_to_the_mpi(vendor):
    result = vendor.run("Send", env={"STANDIN_REACHABLE": "1", "SLUICE_LOG": "on"}).check()
    assert "staged" not in result.stderr


@on(*HIPS)
def test_hips_state_stays_the_programs_and_survives_a_reset(vendor):
    vendor.passes("[hip],[reset],a graph capture survives a transfer", env=STAGE)


@on("hip6")
def test_sync_waits_for_memory_that_is_not_staged(vendor):
    vendor.run("[early]", aware=True).check_failure("offset of the first wrong byte")
    result = vendor.run("[early]", aware=True, env={"SLUICE_GPU_SYNC": "on"}).check()
    assert "ms for the GPU" in result.stderr


@on("level_zero")
def test_sync_says_when_the_runtime_cannot_wait(vendor):
    result = vendor.run("Send", env=STAGE | {"SLUICE_GPU_SYNC": "on"}).check()
    [line] = result.sluice_lines
    assert "SLUICE_GPU_SYNC has no effect: this Level Zero runtime" in line


@pytest.fixture
def host_job(mpi, standin_folder):
    return [mpi.link("tests/gpu/libloading-{abi}.a"), "absent", "libcuda.so.1"]


def test_stage_says_that_hsa_without_hip_is_not_enough(mpi, host_job, tmp_path):
    hsa = tmp_path / "libhsa-runtime64.so.1"
    execute(["gcc", "-shared", "-xc", "-", "-o", hsa]).check()
    [line] = mpi.run(host_job, behind=[hsa], env=STAGE).check().sluice_lines
    assert "SLUICE_GPU=stage has no effect on AMD GPU memory" in line


def installed(name):
    path = Path(output_of("gcc", f"-print-file-name={name}").strip())
    if not path.is_absolute():
        pytest.skip(f"{name} is not installed")
    return path


def test_the_real_hip_runtime_opens_no_device(mpi, build, host_job):
    spy = build.compile(Path(__file__).with_name("spy.c"), flags=["-shared"])
    behind = [spy, installed("libamdhip64.so")]
    env = STAGE | {"SLUICE_GPU_SYNC": "on"}
    result = mpi.run(host_job, behind=behind, env=env).check()
    assert result.sluice_lines == [] and "spy:" not in result.stderr
    assert "spy:" in mpi.run(host_job, behind=behind, env={"SPY_STARTS_HIP": "1"}).stderr


def test_the_real_level_zero_loader_is_not_initialised(mpi, build, host_job, tmp_path):
    driver = tmp_path / "libdriver.so"
    source = "void abort(void); __attribute__((constructor)) void on_load(void) { abort(); }"
    execute(["gcc", "-shared", "-xc", "-", "-o", driver], stdin=source).check()
    env = STAGE | {"ZE_ENABLE_ALT_DRIVERS": str(driver)}
    loader = installed("libze_loader.so")
    assert mpi.run(host_job, behind=[loader], env=env).check().sluice_lines == []
    program = build.target("tests/gpu/vendors/liblevel_zero_program.so")
    mpi.run(host_job, 1, behind=[program], env=env).check_failure("(?i)abort")


@pytest.mark.parametrize(
    ("header", "flags"),
    [("hip/hip_runtime_api.h", ["-DHIP", "-D__HIP_PLATFORM_AMD__"]), ("level_zero/ze_api.h", [])],
    ids=["hip", "level_zero"],
)
def test_the_declarations_agree_with_the_real_headers(tmp_path, header, flags):
    if not execute(["g++", "-E", "-xc++", *flags, "-"], stdin=f"#include <{header}>").ok:
        pytest.skip(f"{header} is not installed")
    source = Path(__file__).parent / "vendors/check_abi.cpp"
    compiler = ["g++", "-std=c++20", f"-I{REPOSITORY}/src", *flags]
    output_of(*compiler, source, "-o", tmp_path / "check", "-ldl")
    execute([tmp_path / "check"]).check()
