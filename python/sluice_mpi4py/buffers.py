"""Lets the upper-case point-to-point calls take a count that overflows an int."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from mpi4py import MPI

from . import wire
from .patching import replace

_BLOCK = 1 << 30
_METHODS = {
    MPI.Comm: (
        "Send Ssend Bsend Rsend Isend Issend Ibsend Irsend Recv Irecv Sendrecv Sendrecv_replace "
        "Send_init Ssend_init Bsend_init Rsend_init Recv_init"
    ),
    MPI.Message: "Recv Irecv",
}


def _contiguous(count: int, element: MPI.Datatype) -> MPI.Datatype:
    blocks, rest = divmod(count, _BLOCK)
    body = element.Create_vector(blocks, _BLOCK, _BLOCK)
    end = blocks * _BLOCK * element.extent
    whole = MPI.Datatype.Create_struct([1, rest], [0, end], [body, element])
    body.Free()
    return whole.Commit()


def _as_one_element(argument: Any, cleanup: ExitStack) -> Any:
    """Rewrites an oversized `buffer` or `[buffer, count, datatype]`; returns the rest as it is."""
    buffer, *details = argument if isinstance(argument, (list, tuple)) else [argument]
    try:
        view = memoryview(buffer)
    except TypeError:
        return argument
    datatype = details.pop() if details and isinstance(details[-1], (MPI.Datatype, str)) else None
    if len(details) > 1 or any(isinstance(detail, (list, tuple)) for detail in details):
        return argument  # It has a displacement.
    if not isinstance(datatype, MPI.Datatype):
        datatype = MPI._typedict[datatype or view.format]
    count = details[0] if details and details[0] is not None else view.nbytes // datatype.extent
    if count <= wire.INT_MAX:
        return argument
    whole = _contiguous(int(count), datatype)
    cleanup.callback(whole.Free)
    return [buffer, 1, whole]


def _accept_large_counts(owner: type, name: str) -> None:
    native = getattr(owner, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return native(self, *args, **kwargs)
        except OverflowError:
            pass  # Raised before MPI is called, so a second try is safe.
        with ExitStack() as cleanup:
            args = tuple(_as_one_element(value, cleanup) for value in args)
            kwargs = {key: _as_one_element(value, cleanup) for key, value in kwargs.items()}
            return native(self, *args, **kwargs)

    replace(owner, name, method)


for _owner, _names in _METHODS.items():
    for _name in _names.split():
        _accept_large_counts(_owner, _name)
