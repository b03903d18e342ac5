"""The mpi4py, if any, that is built for an MPI."""

from functools import cache

import pytest

from .job import execute
from .mpi import Mpi

_DESCRIBE = """
import mpi4py, numpy
mpi4py.rc.initialize = False
from mpi4py import MPI
print(mpi4py.__version__[0], MPI.get_vendor()[0] == "Open MPI")
"""


@cache
def mpi4py_major(mpi: Mpi) -> int | None:
    if mpi.standard_abi or not mpi.python.exists():
        return None
    words = execute([mpi.python, "-c", _DESCRIBE], env=mpi.environment).stdout.split()
    # Debian's two MPIs share one Python, whose mpi4py is built for one of them.
    return int(words[0]) if words[1:] == [str(mpi.family == "openmpi")] else None


def require_mpi4py(mpi: Mpi, major: int | None = None) -> None:
    found = mpi4py_major(mpi)
    if found is None or major not in (None, found):
        pytest.skip(f"{mpi.name} has no mpi4py{f' {major}' if major else ''} with NumPy")


def hook_environment(mpi: Mpi) -> dict[str, str]:
    """What `sluice` adds to a bare preload."""
    return {"PYTHONPATH": str(mpi.build.folder / "python")}
