"""The table of docs/libraries.md, on the Open MPI for which Debian builds those libraries.

pytest collects it only by name. It needs the group `libraries` of scripts/packages.txt.
"""

from pathlib import Path

import pytest
from harness import GIB, KIB, MIB, Transport
from harness.build import output_of

HERE = Path(__file__).with_name("libraries")
PAST_AN_INT = 2 * GIB + 64 * MIB


@pytest.fixture
def run(mpi, tmp_path):
    if mpi.suffix != ".openmpi":
        pytest.skip("Debian builds these libraries for its Open MPI")

    def command(library):
        if library == "rmpi":
            return ["Rscript", HERE / "rmpi.R"]
        flags = {
            "fftw": ["-lfftw3_mpi", "-lfftw3", "-lm"],
            "boost": ["-lboost_mpi", "-lboost_serialization"],
        }.get(library) or output_of("pkg-config", "--cflags", "--libs", library).split()
        return [mpi.compile(*HERE.glob(f"{library}.*"), flags=flags)]

    def run(work, size, **options):
        library, *mode = work.split()
        return mpi.run([*command(library), str(size), *mode], cwd=tmp_path, **options)

    return run


@pytest.mark.parametrize(
    "work", ["petsc", "fftw", "pnetcdf", "boost", "boost serialized", "rmpi", "rmpi serialized"]
)
def test_rescued_from_a_ceiling(run, work):
    transport = Transport(64 * KIB)
    run(work, 4 * MIB, sluice=False, transport=transport).check_failure("transport: refused")
    assert run(work, 4 * MIB, limit="64KiB", transport=transport).check().sluice_lines == []


@pytest.mark.big
@pytest.mark.parametrize("work", ["petsc", "fftw", "boost", "rmpi"])
def test_unharmed_past_2_gib(run, work):
    run(work, PAST_AN_INT, sluice=False).check()
    run(work, PAST_AN_INT).check()


@pytest.mark.big
@pytest.mark.parametrize(
    ("work", "error"),
    [
        ("pnetcdf", "Size of I/O request exceeds INT_MAX"),
        ("boost serialized", "MPI_Send: MPI_ERR_COUNT"),
        ("rmpi serialized", "long vectors not supported yet"),
    ],
)
def test_out_of_reach_past_2_gib(run, work, error):
    for sluice in (False, True):
        run(work, PAST_AN_INT, sluice=sluice).check_failure(error)
