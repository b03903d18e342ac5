"""Legal datatypes that the MPI sizes wrongly."""

from pathlib import Path

import pytest
from harness import SEGFAULT
from outcomes import assert_fails, assert_verified, lines_with


@pytest.fixture
def run(mpi):
    program = mpi.compile(Path(__file__).with_name("datatypes.c"))
    return lambda scenario, ranks=1, **options: mpi.run([program, scenario], ranks, **options)


@pytest.fixture
def faulty(mpi):
    if mpi.family != "openmpi":
        pytest.skip("this MPI sizes the type rightly")


def test_every_constructor_gives_the_right_size_and_bounds(mpi, run):
    bare = run("bounds", sluice=False)
    if mpi.family == "openmpi":
        assert_fails(bare, "wrong size of hvector")
    result = run("bounds")
    assert_verified(result, "bounds")
    assert result.sluice_lines == []


def test_a_rebuilt_type_has_the_contents_that_it_has_bare(run, faulty):
    assert_verified(run("contents", sluice=False), "contents")
    result = run("contents", env={"SLUICE_LOG": "on"})
    assert_verified(result, "contents")
    assert lines_with(result, "MPI_Type_create_hvector: rebuilt", "it has 4311744512"), result


def test_a_check_only_reports_it(run, faulty):
    result = run("bounds", env={"SLUICE_CHECK": "on"})
    assert_fails(result, "wrong size of hvector")
    assert lines_with(result, "MPI_Type_create_hvector", "would rebuild"), result


@pytest.mark.big
def test_all_the_data_of_a_rebuilt_type_arrives(run, faulty):
    assert_fails(run("adjacent-blocks", 2, sluice=False, timeout=20), f"wrong|{SEGFAULT}")
    assert_verified(run("adjacent-blocks", 2), "adjacent-blocks")


def test_a_packed_size_that_overflows_is_undefined(mpi, run):
    if mpi.family == "openmpi":
        assert_fails(run("pack-size", sluice=False), "the size wrapped")
    result = run("pack-size")
    assert_verified(result, "pack-size")
    assert len(lines_with(result, "MPI_Pack_size", "MPI_UNDEFINED")) == 1, result
