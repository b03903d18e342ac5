"""Receives whose pickle is loaded here, because mpi4py's wait and test count it in an int."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from mpi4py import MPI

from . import wire
from .patching import replace


class Receive(MPI.Request):
    """A pending receive of a pickle into `buffer`."""

    buffer: Any = None


def receive_into(buffer: Any, request: MPI.Request) -> Receive:
    receive = Receive(request)
    receive.buffer = buffer
    return receive


def _object_of(request: MPI.Request, status: MPI.Status, native_result: Any) -> Any:
    """The result of a request that has just completed."""
    if not isinstance(request, Receive) or request.buffer is None:
        return native_result
    buffer, request.buffer = request.buffer, None
    return wire.load(memoryview(buffer).cast("B")[: status.Get_elements(MPI.BYTE)])


def _mend_one(name: str) -> None:
    native = getattr(MPI.Request, name)

    def method(self: MPI.Request, status: MPI.Status | None = None) -> Any:
        if not isinstance(self, Receive):
            return native(self, status)
        status = status or MPI.Status()
        result = native(self, status)
        if name == "wait":
            return _object_of(self, status, result)
        return (True, _object_of(self, status, None)) if result[0] else result

    replace(MPI.Request, name, method)


def _mend_any(name: str) -> None:
    native = getattr(MPI.Request, name)

    def method(_: type, requests: Sequence[MPI.Request], status: MPI.Status | None = None) -> Any:
        status = status or MPI.Status()
        index, *flag, obj = native(requests, status)
        if index != MPI.UNDEFINED:
            obj = _object_of(requests[index], status, obj)
        return (index, *flag, obj)

    replace(MPI.Request, name, method)


def _mend_many(name: str, completed: Callable[[Any], Any]) -> None:
    """`completed` takes a result apart into its indices (None for all) and its list of objects."""
    native = getattr(MPI.Request, name)

    def method(_: type, requests: Sequence[MPI.Request], statuses: Any = None) -> Any:
        if not any(isinstance(request, Receive) for request in requests):
            return native(requests, statuses)
        if not isinstance(statuses, list):
            statuses = list(statuses or ())  # mpi4py lengthens only a list.
        result = native(requests, statuses)
        indices, objects = completed(result)
        if objects:
            for i, index in enumerate(indices or range(len(objects))):
                objects[i] = _object_of(requests[index], statuses[i], objects[i])
        return result

    replace(MPI.Request, name, method)


_mend_one("wait")
_mend_one("test")
_mend_any("waitany")
_mend_any("testany")
_mend_many("waitall", lambda objects: (None, objects))
_mend_many("testall", lambda result: (None, result[1]))
if hasattr(MPI.Request, "waitsome"):  # Since mpi4py 3.1.
    _mend_many("waitsome", lambda result: result)
    _mend_many("testsome", lambda result: result)
