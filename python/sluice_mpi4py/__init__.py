"""Mends the int overflows inside mpi4py 3, which strike before MPI is called.

Importing this package replaces methods of mpi4py's own classes, so that every communicator has
them. Whatever fits in an int travels exactly as mpi4py sends it.
"""

# The upper-case methods come first, because the others are built on them.
from . import buffers, large_counts

# isort: split
from . import collectives, messages, reductions, requests

__all__ = ["buffers", "collectives", "large_counts", "messages", "reductions", "requests"]
