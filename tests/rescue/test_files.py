"""File calls of 2 GiB or more that the ranks must coordinate to split."""

from pathlib import Path

import pytest
from harness import MIB, Transport
from outcomes import assert_fails, assert_verified, lines_with

pytestmark = pytest.mark.big

AT_THE_SHARED_POINTER = ["ordered-by-one", "ordered-by-all", "shared"]


@pytest.fixture
def run(mpi, tmp_path):
    program = mpi.compile(Path(__file__).with_name("files.c"))
    yield lambda name, **options: mpi.run(
        [program, name], 3 if name in AT_THE_SHARED_POINTER else 1, cwd=tmp_path, **options
    )
    (tmp_path / "large.dat").unlink(missing_ok=True)


@pytest.mark.parametrize(
    "scenario",
    ["ordered-by-one", pytest.param("ordered-by-all", marks=pytest.mark.variant), "shared"],
)
def test_open_mpi_loses_the_shared_pointer(mpi, run, scenario):
    if mpi.family != "openmpi":
        pytest.skip("this MPI is not known to fail")
    assert_fails(run(scenario, sluice=False), "wrong shared pointer|pwritev: .*Invalid argument")
    assert_verified(run(scenario), scenario)


@pytest.mark.parametrize(
    ("scenario", "limit"),
    [
        pytest.param("giant-etype", None, marks=pytest.mark.variant),
        ("giant-etype-appended", 512 * MIB),
        pytest.param("giant-etype-appended", None, marks=pytest.mark.variant),
        pytest.param("atomic", None, marks=pytest.mark.variant),
    ],
)
def test_a_call_that_must_go_whole_works(run, scenario, limit):
    result = run(scenario, limit=limit)
    assert_verified(result, scenario)
    assert len(lines_with(result, "exceeds the limit")) == 1, result


@pytest.mark.variant
@pytest.mark.parametrize("scenario", [*AT_THE_SHARED_POINTER, "atomic", "giant-etype"])
def test_a_lower_limit_splits_them_all(run, scenario):
    result = run(scenario, limit=512 * MIB, transport=Transport(512 * MIB))
    assert_verified(result, scenario)
    assert result.sluice_lines == [], result
