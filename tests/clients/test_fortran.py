"""Each Fortran binding reaches Sluice, whether it calls the MPI_, PMPI_ or large-count names."""

from pathlib import Path

import pytest
from harness import Transport
from harness.fortran import compile_fortran

SOURCE = Path(__file__).with_name("bindings.f90")


@pytest.mark.parametrize("binding", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
def test_a_binding_is_split(mpi, binding):
    program = compile_fortran(mpi, SOURCE, binding)
    bare = mpi.run(program, 3, sluice=False, transport=Transport(1000))
    assert "transport: refused" in bare.stderr, bare
    result = mpi.run(program, 3, limit=1000, transport=Transport(1000)).check()
    assert "verified" in result.stdout and result.sluice_lines == [], result
