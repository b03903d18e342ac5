"""SLUICE_GPU_SYNC, for programs that call the MPI before their kernel has ended."""

import re

import pytest

SYNC = {"SLUICE_GPU_SYNC": "on"}
WRONG_DATA = "offset of the first wrong byte"


def calls_that_waited(result):
    return set(re.findall(r"(MPI_\w+).*waited \d+ ms for the GPU", "\n".join(result.sluice_lines)))


@pytest.mark.usefixtures("standin_only")
@pytest.mark.parametrize("call", ["Sendrecv", "Start", "fence"])
def test_without_it_the_data_is_wrong(gpu, call):
    gpu.run(f"an early {call}").check_failure(WRONG_DATA)


@pytest.mark.parametrize("aware", [False, True], ids=["staged", "direct"])
def test_it_cures_the_program_and_names_the_calls(gpu, aware):
    result = gpu.run("[early]", aware=aware, env=SYNC).check()
    assert calls_that_waited(result) >= {"MPI_Sendrecv", "MPI_Start", "MPI_Win_fence"}


@pytest.mark.variant
@pytest.mark.parametrize("group", ["messages", "errors", "collectives", "neighbours", "rma"])
def test_a_correct_program_is_unchanged(gpu, group):
    env = SYNC | {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma"}
    gpu.run(f"[{group}]", 3, memory="mixed", limit=1000, env=env).check()


def test_it_says_that_it_has_no_effect_with_gpus_off(gpu):
    result = gpu.run("Send", memory="host", env=SYNC | {"SLUICE_GPU": "off"}).check()
    [line] = result.sluice_lines
    assert "SLUICE_GPU_SYNC has no effect with SLUICE_GPU=off" in line
