"""Builds test programs for a real MPI and runs them, bare or under Sluice."""

from .build import Build
from .job import INVALID_COUNT, SEGFAULT, Result, execute
from .mpi import Mpi
from .transport import Calls, Transport

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

__all__ = [
    "GIB",
    "INVALID_COUNT",
    "KIB",
    "MIB",
    "SEGFAULT",
    "Build",
    "Calls",
    "Mpi",
    "Result",
    "Transport",
    "execute",
]
