"""Each Fortran binding reaches Sluice, whether it calls the MPI_, PMPI_ or large-count names."""

from pathlib import Path

import pytest
from harness import Transport

SOURCE = Path(__file__).with_name("bindings.f90")
# An old MPI's prefix holds a libgfortran that does not fit the system's compiler.
FLAGS = ["-ffree-line-length-none", "-static-libgfortran"]


@pytest.mark.parametrize("binding", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
def test_a_binding_is_split(mpi, binding):
    if mpi.standard_abi or (mpi.family == "intel" and binding != "MPIF_H"):
        pytest.skip("this MPI comes without the binding")
    try:
        program = mpi.compile(SOURCE, flags=[f"-D{binding}", *FLAGS])
    except RuntimeError as error:
        if "module file" not in str(error):
            raise
        pytest.skip("this MPI's module is missing, or is for another gfortran")
    bare = mpi.run(program, 3, sluice=False, transport=Transport(1000))
    assert "transport: refused" in bare.stderr, bare
    result = mpi.run(program, 3, limit=1000, transport=Transport(1000)).check()
    assert "verified" in result.stdout and result.sluice_lines == [], result
