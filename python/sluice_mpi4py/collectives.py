"""Lower-case collectives. Each announces its sizes in a regular collective, then moves the data."""

from __future__ import annotations

from array import array
from itertools import accumulate
from typing import Any, Iterable, NamedTuple

from mpi4py.MPI import BYTE, INT, Comm, Topocomm

from . import ranks, wire
from .patching import method_of


class Side(NamedTuple):
    """What one rank sends or receives: one piece, or with `sizes`, a piece for each peer."""

    data: Any
    sizes: list[int] | None = None

    def spec(self) -> list[Any]:
        return [self.data, self.sizes, BYTE]


def _pack_each(objects: Iterable[Any] | None, peers: int) -> Side:
    items = [None] * peers if objects is None else list(objects)
    if len(items) != peers:
        raise ValueError(f"expecting {peers} items, got {len(items)}")
    pickles = [wire.pack(item) for item in items]
    return Side(b"".join(pickles), [len(data) for data in pickles])


def _unpack_each(side: Side) -> list[Any]:
    view, sizes = memoryview(side.data), side.sizes or []
    return [wire.unpack(view[end - size : end]) for size, end in zip(sizes, accumulate(sizes))]


def _announce(call: Any, comm: Comm, send: Side, senders: int, *root: int) -> list[int]:
    """Tells the receivers the sizes in `send`, and returns the sizes that this rank is due."""
    sizes = [len(send.data)] if send.sizes is None else send.sizes
    counts = array("i", [0]) * senders
    call(comm, [wire.announce(sizes), 1, INT], [counts, 1, INT], *root)
    return wire.announced(counts)


def _collect(calls: tuple[Any, Any], comm: Comm, send: Side, senders: int, *root: int) -> list[Any]:
    regular, irregular = calls
    with wire.lock(comm, regular.__name__.lower()):
        sizes = _announce(regular, comm, send, senders, *root)
        receive = Side(wire.allocate(sum(sizes)), sizes)
        irregular(comm, send.spec(), receive.spec(), *root)
    return _unpack_each(receive)


@method_of(Comm)
def bcast(self: Comm, obj: Any, root: int = 0) -> Any:
    is_root, is_peer = ranks.roles(self, root)
    data = wire.pack(obj) if is_root else b""
    count = wire.announce([len(data)])
    with wire.lock(self, "bcast"):
        Comm.Bcast(self, [count, INT], root)
        if is_peer and not is_root:
            data = wire.allocate(*wire.announced(count))
        Comm.Bcast(self, [data, BYTE], root)
    return wire.unpack(data) if is_peer else None


@method_of(Comm)
def gather(self: Comm, sendobj: Any, root: int = 0) -> list[Any] | None:
    is_root, is_peer = ranks.roles(self, root)
    send = Side(wire.pack(sendobj) if is_peer else b"")
    objects = _collect((Comm.Gather, Comm.Gatherv), self, send, ranks.peers(self) * is_root, root)
    return objects if is_root else None


@method_of(Comm)
def scatter(self: Comm, sendobj: Iterable[Any] | None, root: int = 0) -> Any:
    is_root, _ = ranks.roles(self, root)
    send = _pack_each(sendobj, ranks.peers(self)) if is_root else Side(b"", [])
    with wire.lock(self, "scatter"):
        receive = Side(wire.allocate(*_announce(Comm.Scatter, self, send, 1, root)))
        Comm.Scatterv(self, send.spec(), receive.spec(), root)
    return wire.unpack(receive.data)


@method_of(Comm)
def allgather(self: Comm, sendobj: Any) -> list[Any]:
    return _collect(
        (Comm.Allgather, Comm.Allgatherv), self, Side(wire.pack(sendobj)), ranks.peers(self)
    )


@method_of(Comm)
def alltoall(self: Comm, sendobj: Iterable[Any] | None) -> list[Any]:
    peers = ranks.peers(self)
    return _collect((Comm.Alltoall, Comm.Alltoallv), self, _pack_each(sendobj, peers), peers)


@method_of(Topocomm)
def neighbor_allgather(self: Topocomm, sendobj: Any) -> list[Any]:
    calls = Topocomm.Neighbor_allgather, Topocomm.Neighbor_allgatherv
    return _collect(calls, self, Side(wire.pack(sendobj)), ranks.degrees(self)[0])


@method_of(Topocomm)
def neighbor_alltoall(self: Topocomm, sendobj: Iterable[Any] | None) -> list[Any]:
    sources, destinations = ranks.degrees(self)
    calls = Topocomm.Neighbor_alltoall, Topocomm.Neighbor_alltoallv
    return _collect(calls, self, _pack_each(sendobj, destinations), sources)
