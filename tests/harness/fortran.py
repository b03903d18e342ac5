"""Builds a Fortran program for one of MPI's bindings."""

from collections.abc import Sequence
from pathlib import Path

import pytest

from .mpi import Mpi

# An old MPI's prefix holds a libgfortran that does not fit the system's compiler.
_FLAGS = ["-ffree-line-length-none", "-static-libgfortran"]


def compile_fortran(mpi: Mpi, source: Path, binding: str, flags: Sequence[str] = ()) -> Path:
    """Defines `binding`, which is MPIF_H, USE_MPI or USE_MPI_F08. Skips if the MPI lacks it."""
    if mpi.standard_abi or (mpi.family == "intel" and binding != "MPIF_H"):
        pytest.skip("this MPI comes without the binding")
    try:
        return mpi.compile(source, flags=[f"-D{binding}", *flags, *_FLAGS])
    except RuntimeError as error:
        if "module file" not in str(error):
            raise
        pytest.skip("this MPI's module is missing, or is for another gfortran")
