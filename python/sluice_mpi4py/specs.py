"""Reads mpi4py's buffer specifications by its rules, but in 64 bits, as arguments for C."""

from __future__ import annotations

import ctypes
from itertools import accumulate
from operator import index
from typing import Any, NamedTuple, Sequence

from mpi4py import MPI


class Memory(NamedTuple):
    owner: Any  # Keeps it from being freed or resized.
    address: int
    size: int
    code: str


class Message(NamedTuple):
    """`sizes` is a count, or the counts and the displacements of a piece for each peer."""

    memory: Memory
    sizes: Any
    datatype: Any

    def for_c(self) -> list[Any]:
        address = ctypes.c_void_p(self.memory.address)
        if isinstance(self.sizes, int):
            return [address, ctypes.c_int64(self.sizes), handle(self.datatype)]
        many = isinstance(self.datatype, list)
        types = _handles(self.datatype) if many else handle(self.datatype)
        return [address, *map(wide_array, self.sizes), types]


def handle(obj: MPI.Comm | MPI.Datatype | MPI.Op) -> ctypes.c_void_p:
    # A handle is an int or a pointer; a 64-bit ABI passes either in the same register or slot.
    return ctypes.c_void_p(MPI._handleof(obj))


def _handles(types: list[MPI.Datatype]) -> Any:
    word = ctypes.c_uint32 if MPI._sizeof(MPI.Datatype) == 4 else ctypes.c_uint64
    return (word * len(types))(*map(MPI._handleof, types))


def wide_array(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def placeholder(buffer: Any) -> Memory:
    """For None, BOTTOM and IN_PLACE."""
    return Memory(None, int(MPI.BOTTOM if buffer is None else buffer), 0, "B")


def _memory(buffer: Any, writable: bool) -> Memory:
    if buffer is None or buffer is MPI.BOTTOM:
        return placeholder(buffer)
    if hasattr(buffer, "__cuda_array_interface__"):
        memory = MPI.memory.frombuffer(buffer, not writable)
        code = buffer.__cuda_array_interface__["typestr"][1:]
        return Memory(memory, memory.address, memory.nbytes, code)
    view = memoryview(buffer)
    if writable and view.readonly:
        raise BufferError("Object is not writable.")
    return Memory(view, MPI.Get_address(buffer), view.nbytes, view.format)


def size_of(spec: Any) -> int:
    """The bytes in the buffer, or 0 if it is not one that is known here."""
    buffer = spec[0] if isinstance(spec, (list, tuple)) and spec else spec
    size = getattr(buffer, "nbytes", None)
    return size or (len(buffer) if isinstance(buffer, (bytes, bytearray)) else 0)


def _split(spec: Any, writable: bool, pairs: Any) -> tuple[Memory, Any, Any, Any]:
    """The memory, count, displacement and datatype. An instance of `pairs` holds the middle two."""
    buffer, *details = spec if isinstance(spec, (list, tuple)) else [spec, None]
    if not 1 <= len(details) <= 3:
        raise ValueError("message: expecting 2 to 4 items")
    has_type = len(details) > 1 or isinstance(details[0], (MPI.Datatype, str))
    datatype = details.pop() if has_type else None
    if len(details) == 1 and isinstance(details[0], pairs):
        details = list(details[0])
    count, displacement, *_ = *details, None, None
    memory = _memory(buffer, writable)
    if not isinstance(datatype, MPI.Datatype):
        datatype = MPI._typedict[datatype or memory.code]
    return memory, count, displacement, datatype


def _entries(size: int, datatype: MPI.Datatype, blocks: int = 1) -> int:
    if size == 0:
        return 0
    unit: int = datatype.extent * max(blocks, 1)
    if unit <= 0 or size % unit != 0:
        raise ValueError(f"message: cannot infer count, {size} bytes in units of {unit}")
    return size // unit


def one_each(values: Any, blocks: int) -> list[int]:
    if len(values) != blocks:
        raise ValueError(f"expecting {blocks} items, got {len(values)}")
    return [index(value) for value in values]


def _is_number(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 0 and hasattr(value, "__index__")


def simple(spec: Any, writable: bool, blocks: int = 1) -> Message:
    """One count, which is that of each of `blocks` equal pieces."""
    memory, count, displacement, datatype = _split(spec, writable, (list, tuple))
    offset = index(displacement) * datatype.extent if displacement else 0
    if not 0 <= offset <= memory.size:
        raise ValueError(f"message: displacement {displacement} out of bounds")
    count = _entries(memory.size - offset, datatype, blocks) if count is None else index(count)
    if count < 0:
        raise ValueError(f"message: negative count {count}")
    return Message(memory._replace(address=memory.address + offset), count, datatype)


def vector(spec: Any, writable: bool, blocks: int) -> Message:
    memory, counts, displacements, datatype = _split(spec, writable, tuple)
    if counts is None:
        share, rest = divmod(_entries(memory.size, datatype), max(blocks, 1))
        counts = [share + (i < rest) for i in range(blocks)]
    counts = one_each([counts] * blocks if _is_number(counts) else counts, blocks)
    if displacements is None:
        displacements = [0, *accumulate(counts)][:-1]
    elif _is_number(displacements):
        displacements = [index(displacements) * i for i in range(blocks)]
    return Message(memory, (counts, one_each(displacements, blocks)), datatype)


def general(spec: Any, writable: bool, blocks: int) -> Message:
    """With a datatype for each piece."""
    buffer, *details, types = spec
    sizes = (details[0] if len(details) == 1 else details) or ([1] * blocks, [0] * blocks)
    if len(types) != blocks:
        raise ValueError(f"expecting {blocks} items, got {len(types)}")
    return Message(
        _memory(buffer, writable), [one_each(each, blocks) for each in sizes], list(types)
    )
