"""Sends the upper-case collectives to Sluice's large-count calls when mpi4py's ints overflow.

The int and large-count forms of a call match across ranks, so each rank decides for itself.
"""

from __future__ import annotations

import ctypes
from functools import partial
from typing import Any, Callable, List, Tuple

from mpi4py import MPI
from mpi4py.MPI import IN_PLACE, SUM, Comm

from . import ranks, specs, wire
from .patching import replace
from .specs import Message

# The process's global scope, which holds the preloaded libsluice.so.
_process = ctypes.CDLL(None)

# The arguments for C that come before the communicator, and what they point into.
Arguments = Tuple[List[Any], List[Message]]


class Pending(MPI.Request):
    """Holds the buffers and the arrays of its call."""

    held: Any = None


def _side(form: str, spec: Any, writable: bool, blocks: int, is_used: bool = True) -> Message:
    """`form` is `one` piece, one for `each` peer, or the `v` or `w` of the call's name."""
    if spec is IN_PLACE or not is_used:
        zeros = [0] * blocks
        return Message(
            specs.placeholder(spec if is_used else None),
            (zeros, zeros) if form in "vw" else 0,
            [MPI.BYTE] * blocks if form == "w" else MPI.BYTE,
        )
    read = {"v": specs.vector, "w": specs.general}.get(form, specs.simple)
    return read(spec, writable, 1 if form == "one" else blocks)


def _both(sent: Message, received: Message, *root: int) -> Arguments:
    return [*sent.for_c(), *received.for_c(), *map(int, root)], [sent, received]


def _bcast(comm: Comm, buf: Any, root: int = 0) -> Arguments:
    is_root, is_peer = ranks.roles(comm, root)
    message = _side("one", buf, not is_root, 1, is_root or is_peer)
    return [*message.for_c(), int(root)], [message]


def _gather(form: str, comm: Comm, sendbuf: Any, recvbuf: Any, root: int = 0) -> Arguments:
    is_root, is_peer = ranks.roles(comm, root)
    received = _side(form, recvbuf, True, ranks.peers(comm), is_root)
    return _both(_side("one", sendbuf, False, 1, is_peer), received, root)


def _scatter(form: str, comm: Comm, sendbuf: Any, recvbuf: Any, root: int = 0) -> Arguments:
    is_root, is_peer = ranks.roles(comm, root)
    sent = _side(form, sendbuf, False, ranks.peers(comm), is_root)
    return _both(sent, _side("one", recvbuf, True, 1, is_peer), root)


def _among_all(send: str, receive: str, comm: Comm, sendbuf: Any, recvbuf: Any) -> Arguments:
    peers = ranks.peers(comm)
    return _both(_side(send, sendbuf, False, peers), _side(receive, recvbuf, True, peers))


def _among_neighbors(send: str, receive: str, comm: Comm, sendbuf: Any, recvbuf: Any) -> Arguments:
    sources, destinations = ranks.degrees(comm)
    return _both(_side(send, sendbuf, False, destinations), _side(receive, recvbuf, True, sources))


def _operands(sent: Message, received: Message, sizes: Any, op: MPI.Op, *root: int) -> Arguments:
    typed = received if sent.memory.owner is None and received.memory.owner is not None else sent
    addresses = [ctypes.c_void_p(message.memory.address) for message in (sent, received)]
    count = specs.wide_array(sizes) if isinstance(sizes, list) else ctypes.c_int64(sizes)
    handles = [specs.handle(typed.datatype), specs.handle(op)]
    return [*addresses, count, *handles, *map(int, root)], [sent, received]


def _require_match(message: Message, count: int, datatype: MPI.Datatype) -> None:
    if message.datatype != datatype:
        raise ValueError("mismatch in send and receive MPI datatypes")
    if message.sizes != count:
        raise ValueError(f"mismatch in counts {message.sizes} and {count}")


def _reduce(comm: Comm, sendbuf: Any, recvbuf: Any, op: MPI.Op = SUM, root: int = 0) -> Arguments:
    is_root, is_peer = ranks.roles(comm, root)
    sent = _side("one", sendbuf, False, 1, is_peer)
    received = _side("one", recvbuf, True, 1, is_root)
    return _operands(sent, received, (received if is_root else sent).sizes, op, root)


def _allreduce(_: Comm, sendbuf: Any, recvbuf: Any, op: MPI.Op = SUM) -> Arguments:
    sent, received = _side("one", sendbuf, False, 1), specs.simple(recvbuf, True)
    if sendbuf is not IN_PLACE:
        _require_match(sent, received.sizes, received.datatype)
    return _operands(sent, received, received.sizes, op)


def _reduce_scatter_block(comm: Comm, sendbuf: Any, recvbuf: Any, op: MPI.Op = SUM) -> Arguments:
    size = Comm.Get_size(comm)
    sent = _side("each", sendbuf, False, size)
    received = specs.simple(recvbuf, True, size if sendbuf is IN_PLACE else 1)
    if sendbuf is not IN_PLACE:
        _require_match(sent, received.sizes, received.datatype)
    return _operands(sent, received, received.sizes, op)


def _reduce_scatter(
    comm: Comm, sendbuf: Any, recvbuf: Any, recvcounts: Any = None, op: MPI.Op = SUM
) -> Arguments:
    sent, received = _side("one", sendbuf, False, 1), specs.simple(recvbuf, True)
    size = Comm.Get_size(comm)
    # The total is the same on all ranks, so all are here.
    if recvcounts is None and sendbuf is not IN_PLACE and not Comm.Is_inter(comm):
        recvcounts, own = specs.wide_array([0] * size), specs.wide_array([received.sizes])
        Comm.Allgather(comm, [own, MPI.INT64_T], [recvcounts, MPI.INT64_T])
    counts = specs.one_each(recvcounts, size)
    _require_match(received if sendbuf is IN_PLACE else sent, sum(counts), received.datatype)
    if sendbuf is not IN_PLACE:
        _require_match(received, counts[Comm.Get_rank(comm)], received.datatype)
    return _operands(sent, received, counts, op)


READERS: dict[str, Callable[..., Arguments]] = {
    "Bcast": _bcast,
    "Gather": partial(_gather, "each"),
    "Gatherv": partial(_gather, "v"),
    "Scatter": partial(_scatter, "each"),
    "Scatterv": partial(_scatter, "v"),
    "Allgather": partial(_among_all, "one", "each"),
    "Allgatherv": partial(_among_all, "one", "v"),
    "Alltoall": partial(_among_all, "each", "each"),
    "Alltoallv": partial(_among_all, "v", "v"),
    "Alltoallw": partial(_among_all, "w", "w"),
    "Neighbor_allgather": partial(_among_neighbors, "one", "each"),
    "Neighbor_allgatherv": partial(_among_neighbors, "one", "v"),
    "Neighbor_alltoall": partial(_among_neighbors, "each", "each"),
    "Neighbor_alltoallv": partial(_among_neighbors, "v", "v"),
    "Neighbor_alltoallw": partial(_among_neighbors, "w", "w"),
    "Reduce": _reduce,
    "Allreduce": _allreduce,
    "Scan": _allreduce,
    "Exscan": _allreduce,
    "Reduce_scatter_block": _reduce_scatter_block,
    "Reduce_scatter": _reduce_scatter,
}


def call_large(name: str, comm: Comm, *args: Any, **kwargs: Any) -> Pending | None:
    """Takes the arguments of mpi4py's method of this name."""
    function = getattr(_process, f"MPI_{name}_c", None)
    if function is None:
        raise OverflowError(f"MPI_{name}_c is needed above 2 GiB: start the job with `sluice`")
    request = None if name in READERS else Pending()
    read = READERS[name if request is None else name[1:].capitalize()]
    arguments, messages = read(comm, *args, **kwargs)
    arguments.append(specs.handle(comm))
    if request is not None:
        request.held = arguments, messages
        arguments.append(ctypes.c_void_p(MPI._addressof(request)))
    error = function(*arguments)
    if error != MPI.SUCCESS:
        raise MPI.Exception(error)
    return request


def _mend(owner: type, name: str) -> None:
    native = getattr(owner, name)
    # mpi4py works out the displacements of these in an int, and does not look if they fit.
    may_wrap = name.endswith("v") and hasattr(_process, f"MPI_{name}_c")

    def method(self: Comm, *args: Any, **kwargs: Any) -> Any:
        if (
            not may_wrap
            or max(map(specs.size_of, (*args, *kwargs.values())), default=0) <= wire.INT_MAX
        ):
            try:
                return native(self, *args, **kwargs)
            except OverflowError:
                pass  # Raised before MPI is called, so a second try is safe.
        return call_large(name, self, *args, **kwargs)

    replace(owner, name, method)


for _name in READERS:
    _owner = next(kind for kind in (Comm, MPI.Intracomm, MPI.Topocomm) if hasattr(kind, _name))
    _mend(_owner, _name)
    _mend(_owner, f"I{_name.lower()}")
