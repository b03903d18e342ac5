"""Calls MPI's irregular collectives on bytes: through Sluice's large-count forms when need be."""

from __future__ import annotations

import ctypes
from itertools import accumulate
from typing import Any, NamedTuple

from mpi4py import MPI

from . import wire

# The process's global scope, which holds the preloaded libsluice.so.
_process = ctypes.CDLL(None)


class Side(NamedTuple):
    """What one rank sends or receives: one piece, or with `sizes`, a piece for each peer."""

    data: Any
    sizes: list[int] | None = None

    def for_mpi4py(self) -> list[Any]:
        return [self.data, self.sizes, MPI.BYTE]

    def for_c(self) -> list[Any]:
        address = ctypes.c_void_p(MPI.Get_address(self.data))
        if self.sizes is None:
            return [address, ctypes.c_int64(len(self.data)), _handle(MPI.BYTE)]
        offsets = [0, *accumulate(self.sizes)][:-1]
        counts = (ctypes.c_int64 * len(offsets))(*self.sizes)
        displacements = (ctypes.c_ssize_t * len(offsets))(*offsets)
        return [address, counts, displacements, _handle(MPI.BYTE)]


def _handle(obj: MPI.Comm | MPI.Datatype) -> ctypes.c_void_p:
    # A handle is an int or a pointer; a 64-bit ABI passes either in the same register or slot.
    return ctypes.c_void_p(MPI._handleof(obj))


def exchange(call: Any, comm: MPI.Comm, send: Side, receive: Side, *root: int) -> None:
    """Runs `call`, such as Comm.Gatherv. Its int and large-count forms match across ranks."""
    if max(len(send.data), len(receive.data)) <= wire.INT_MAX:
        call(comm, send.for_mpi4py(), receive.for_mpi4py(), *root)
        return
    name = f"MPI_{call.__name__}_c"
    if not hasattr(_process, name):
        raise OverflowError(f"{name} is needed above 2 GiB: start the job with `sluice`")
    error = getattr(_process, name)(*send.for_c(), *receive.for_c(), *map(int, root), _handle(comm))
    if error != MPI.SUCCESS:
        raise MPI.Exception(error)
