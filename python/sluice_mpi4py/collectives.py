"""Lower-case collectives. Each announces its sizes in a regular collective, then moves the data."""

from __future__ import annotations

from array import array
from itertools import accumulate
from typing import Any, Iterable

from mpi4py import MPI
from mpi4py.MPI import BYTE, INT, Comm, Topocomm

from . import wire
from .irregular import Side, exchange
from .patching import method_of

_TOPOLOGIES = {MPI.CART: MPI.Cartcomm, MPI.GRAPH: MPI.Graphcomm, MPI.DIST_GRAPH: MPI.Distgraphcomm}


def _peers(comm: Comm) -> int:
    return MPI.Intercomm(comm).Get_remote_size() if Comm.Is_inter(comm) else Comm.Get_size(comm)


def _degrees(comm: Comm) -> tuple[int, int]:
    return _TOPOLOGIES[Comm.Get_topology(comm)](comm).degrees


def _roles(comm: Comm, root: int) -> tuple[bool, bool]:
    """Whether this rank is the root, and whether it is one of the root's peers."""
    if Comm.Is_inter(comm):
        return root == MPI.ROOT, root not in (MPI.ROOT, MPI.PROC_NULL)
    return root == Comm.Get_rank(comm), True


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
        exchange(irregular, comm, send, receive, *root)
    return _unpack_each(receive)


@method_of(Comm)
def bcast(self: Comm, obj: Any, root: int = 0) -> Any:
    is_root, is_peer = _roles(self, root)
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
    is_root, is_peer = _roles(self, root)
    send = Side(wire.pack(sendobj) if is_peer else b"")
    objects = _collect((Comm.Gather, Comm.Gatherv), self, send, _peers(self) * is_root, root)
    return objects if is_root else None


@method_of(Comm)
def scatter(self: Comm, sendobj: Iterable[Any] | None, root: int = 0) -> Any:
    is_root, _ = _roles(self, root)
    send = _pack_each(sendobj, _peers(self)) if is_root else Side(b"", [])
    with wire.lock(self, "scatter"):
        receive = Side(wire.allocate(*_announce(Comm.Scatter, self, send, 1, root)))
        exchange(Comm.Scatterv, self, send, receive, root)
    return wire.unpack(receive.data)


@method_of(Comm)
def allgather(self: Comm, sendobj: Any) -> list[Any]:
    return _collect((Comm.Allgather, Comm.Allgatherv), self, Side(wire.pack(sendobj)), _peers(self))


@method_of(Comm)
def alltoall(self: Comm, sendobj: Iterable[Any] | None) -> list[Any]:
    peers = _peers(self)
    return _collect((Comm.Alltoall, Comm.Alltoallv), self, _pack_each(sendobj, peers), peers)


@method_of(Topocomm)
def neighbor_allgather(self: Topocomm, sendobj: Any) -> list[Any]:
    calls = Topocomm.Neighbor_allgather, Topocomm.Neighbor_allgatherv
    return _collect(calls, self, Side(wire.pack(sendobj)), _degrees(self)[0])


@method_of(Topocomm)
def neighbor_alltoall(self: Topocomm, sendobj: Iterable[Any] | None) -> list[Any]:
    sources, destinations = _degrees(self)
    calls = Topocomm.Neighbor_alltoall, Topocomm.Neighbor_alltoallv
    return _collect(calls, self, _pack_each(sendobj, destinations), sources)
