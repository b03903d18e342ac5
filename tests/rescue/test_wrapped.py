"""Ints that wrapped in the caller: repaired, refused or explained."""

from pathlib import Path

import pytest
from harness import INVALID_COUNT
from outcomes import WILD_ADDRESS, assert_fails, assert_repaired, assert_verified, lines_with

HERE = Path(__file__).parent


@pytest.fixture
def run(mpi):
    program = mpi.compile(HERE / "wrapped.c", flags=["-rdynamic"])
    return lambda scenario, ranks=3, **options: mpi.run([program, scenario], ranks, **options)


@pytest.mark.big
@pytest.mark.parametrize(
    "scenario",
    [
        "gatherv-twice",
        pytest.param("scatterv", marks=pytest.mark.variant),
        pytest.param("allgatherv", marks=pytest.mark.variant),
        pytest.param("alltoallv", marks=pytest.mark.variant),
    ],
)
def test_displacements_are_repaired_with_one_warning(run, scenario):
    assert_fails(run(scenario, sluice=False), WILD_ADDRESS)
    assert_repaired(run(scenario), scenario)


@pytest.mark.big
def test_displacements_from_fortran_are_repaired(mpi):
    program = mpi.compile(HERE / "wrapped.f90", flags=["-fwrapv", "-static-libgfortran"])
    assert_fails(mpi.run(program, 3, sluice=False), WILD_ADDRESS)
    assert_repaired(mpi.run(program, 3), "gatherv")


@pytest.mark.parametrize("scenario", ["short-buffer", "overlapping-buffers"])
def test_repair_is_refused_without_room(run, scenario):
    result = run(scenario)
    assert_fails(result, "returned MPI_ERR_BUFFER")
    assert lines_with(result, "wrapped", "too small"), result
    assert not lines_with(result, "wrapped", "repaired"), result


@pytest.mark.parametrize("limit", [None, "4k"])
def test_legal_negative_displacements_are_left_alone(run, limit):
    result = run("negative-displacements", limit=limit)
    assert_verified(result, "negative-displacements")
    assert result.sluice_lines == []


def test_a_negative_count_is_explained_and_keeps_its_error_class(run):
    assert_verified(run("negative-count", 2, sluice=False), "negative-count")
    result = run("negative-count", 2)
    assert_verified(result, "negative-count")
    for words in ("MPI_Send", "negative count", "SLUICE_UNWRAP=all", "backtrace"):
        assert lines_with(result, words), result
    assert lines_with(result, "send_a_negative_count"), result


@pytest.mark.big
def test_a_negative_count_is_read_as_unsigned_on_request(run):
    assert_fails(run("length-as-count", 2, sluice=False), INVALID_COUNT)
    assert_verified(run("length-as-count", 2, env={"SLUICE_UNWRAP": "all"}), "length-as-count")


def test_a_negative_count_is_not_unwrapped_without_room(run):
    result = run("minus-one-as-count", 2, env={"SLUICE_UNWRAP": "all"})
    assert_fails(result, "returned MPI_ERR_BUFFER")
    assert lines_with(result, "too small"), result
