"""C programs that use MPI 4's large-count calls, on libraries that have them and on the others."""

from pathlib import Path

import pytest
from outcomes import WILD_ADDRESS, assert_fails, assert_repaired, assert_verified

pytestmark = pytest.mark.big

SOURCE = Path(__file__).with_name("large_count.c")
RANKS = {"send-and-bcast": 2, "darray": 2, "contents": 1, "queries": 1, "external": 1}


@pytest.fixture
def program(mpi):
    if "MPI_Send_c" in mpi.symbols:
        return mpi.compile(SOURCE)
    folder = mpi.build.libsluice.parent
    return mpi.compile(SOURCE, flags=[f"-L{folder}", f"-Wl,-rpath,{folder}", "-lsluice"])


@pytest.mark.parametrize("scenario", RANKS)
def test_the_calls_are_supplied_to_a_program_that_links_sluice(mpi, program, scenario, tmp_path):
    if "MPI_Send_c" in mpi.symbols:
        pytest.skip("this MPI has the large-count calls")
    with pytest.raises(RuntimeError, match=r"undefined reference to .MPI_Send_c"):
        mpi.compile(SOURCE)
    result = mpi.run([program, scenario], RANKS[scenario], sluice=False, cwd=tmp_path)
    assert_verified(result, scenario)


def test_displacements_that_were_sign_extended_are_repaired(mpi, program):
    command = [program, "sign-extended-gatherv"]
    if "MPI_Gatherv_c" in mpi.symbols:
        assert_fails(mpi.run(command, 3, sluice=False), WILD_ADDRESS)
    assert_repaired(mpi.run(command, 3), "sign-extended-gatherv")
