"""Pickles, and the C int that announces a pickle's size in a collective.

A pickle too long for an int is padded to whole units and ends with its true length. It is
announced as minus its number of units.
"""

from __future__ import annotations

import threading
from array import array
from typing import Any, Iterable

from mpi4py import MPI

INT_MAX = 2**31 - 1
_UNIT = 1 << 16
_TRAILER = 8

# Unlike a bytearray, this memory is not cleared first. It came with mpi4py 3.1.
allocate = getattr(MPI.memory, "allocate", bytearray)


def load(data: Any) -> Any:
    """Unpickles with the program's choice of serializer. An empty message is None."""
    return MPI.pickle.loads(MPI.memory.frombuffer(data, True)) if len(data) else None


def pack(obj: Any) -> bytes:
    data = MPI.pickle.dumps(obj)
    if len(data) <= INT_MAX:
        return data
    padding = bytes(-(len(data) + _TRAILER) % _UNIT)
    return b"".join((data, padding, len(data).to_bytes(_TRAILER, "little")))


def unpack(data: Any) -> Any:
    if len(data) > INT_MAX:
        view = memoryview(data)
        data = view[: int.from_bytes(view[-_TRAILER:], "little")]
    return load(data)


def announce(sizes: Iterable[int]) -> array[int]:
    return array("i", [size if size <= INT_MAX else -size // _UNIT for size in sizes])


def announced(counts: Iterable[int]) -> list[int]:
    return [count if count >= 0 else -count * _UNIT for count in counts]


def lock(comm: MPI.Comm, name: str) -> threading.Lock:
    """The lock with which mpi4py keeps other threads from between the steps of a call."""
    locks = MPI._lock_table(comm)
    found: threading.Lock = locks.get(name) or locks.setdefault(name, threading.Lock())
    return found
