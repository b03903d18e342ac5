"""Lower-case reductions. They combine in mpi4py's order, so that sums round as they do bare."""

from __future__ import annotations

import functools
from itertools import accumulate
from typing import Any, Callable, Iterator, NamedTuple

import mpi4py
from mpi4py import MPI
from mpi4py.MPI import BYTE, INT, SUM, Comm, Intracomm

from . import wire
from .collectives import allgather, bcast, gather, scatter
from .patching import replace

Op = Callable[[Any, Any], Any]

_USE_TREES = mpi4py.rc.fast_reduce not in (False, "no")


class _Channel(NamedTuple):
    """A private communicator of mpi4py's, and this call's tag on it."""

    comm: Comm
    tag: int

    def swap(self, obj: Any, dest: int, source: int) -> Any:
        """Either peer may be PROC_NULL."""
        outgoing = b"" if dest == MPI.PROC_NULL else wire.pack(obj)
        count = wire.announce([0])
        self._swap([wire.announce([len(outgoing)]), INT], dest, [count, INT], source)
        incoming = wire.allocate(*wire.announced(count))
        self._swap([outgoing, BYTE], dest, [incoming, BYTE], source)
        return wire.unpack(incoming)

    def _swap(self, outgoing: list[Any], dest: int, incoming: list[Any], source: int) -> None:
        self.comm.Sendrecv(outgoing, dest, self.tag, incoming, source, self.tag)

    def send(self, obj: Any, dest: int) -> None:
        self.swap(obj, dest, MPI.PROC_NULL)

    def receive(self, source: int) -> Any:
        return self.swap(None, MPI.PROC_NULL, source)

    def partners(self) -> Iterator[int]:
        """This rank's partner in each round of recursive doubling."""
        size, rank = self.comm.Get_size(), self.comm.Get_rank()
        peers = (rank ^ (1 << step) for step in range((size - 1).bit_length()))
        return (peer for peer in peers if peer < size)

    def fold(self, obj: Any, op: Op) -> Any:
        """Reduces to rank 0."""
        total = _copy(obj)
        for peer in self.partners():
            if peer < self.comm.Get_rank():
                self.send(total, peer)
            else:
                total = op(total, self.receive(peer))
        return total


def _copy(obj: Any) -> Any:
    """Keeps an op that works in place off the caller's object."""
    return wire.load(MPI.pickle.dumps(obj))


def _channels(comm: Comm) -> tuple[_Channel, _Channel]:
    """The channels to this rank's own group and to the group that roots are named in."""
    if Comm.Is_inter(comm):
        remote, tag, local, _ = MPI._commctx_inter(MPI.Intercomm(comm))
        return _Channel(local, tag), _Channel(remote, tag)
    channel = _Channel(*MPI._commctx_intra(Intracomm(comm)))
    return channel, channel


def reduce(self: Comm, sendobj: Any, op: Op = SUM, root: int = 0) -> Any:
    if not _USE_TREES:
        objects = gather(self, sendobj, root)
        return None if objects is None else functools.reduce(op, objects)
    local, remote = _channels(self)
    is_inter, rank = local is not remote, local.comm.Get_rank()
    if is_inter and root in (MPI.ROOT, MPI.PROC_NULL):
        return remote.receive(0) if root == MPI.ROOT else None
    roots = MPI.Intercomm(self).Get_remote_size() if is_inter else local.comm.Get_size()
    if not 0 <= root < roots:
        remote.comm.Call_errhandler(MPI.ERR_ROOT)
        raise MPI.Exception(MPI.ERR_ROOT)
    total = local.fold(sendobj, op)
    if not is_inter and rank == root:
        return total if rank == 0 else remote.receive(0)
    if rank == 0:
        remote.send(total, root)
    return None


def allreduce(self: Comm, sendobj: Any, op: Op = SUM) -> Any:
    if not _USE_TREES:
        return functools.reduce(op, allgather(self, sendobj))
    local, remote = _channels(self)
    total = local.fold(sendobj, op)
    if local is not remote and local.comm.Get_rank() == 0:
        total = remote.swap(total, 0, 0)
    return bcast(local.comm, total)


def _scan(comm: Intracomm, obj: Any, op: Op, inclusive: bool) -> Any:
    if not _USE_TREES:
        totals = list(accumulate(gather(comm, obj) or [], op))
        return scatter(comm, totals if inclusive else [None, *totals[:-1]])
    channel, _ = _channels(comm)
    subtotal = _copy(obj)
    prefix = [subtotal] if inclusive else []
    for peer in channel.partners():
        theirs = channel.swap(subtotal, peer, peer)
        if peer > channel.comm.Get_rank():
            subtotal = op(subtotal, theirs)
        else:
            subtotal = op(theirs, subtotal)
            prefix = [op(theirs, *prefix) if prefix else theirs]
    return prefix[0] if prefix else None


def scan(self: Intracomm, sendobj: Any, op: Op = SUM) -> Any:
    return _scan(self, sendobj, op, inclusive=True)


def exscan(self: Intracomm, sendobj: Any, op: Op = SUM) -> Any:
    return _scan(self, sendobj, op, inclusive=False)


# mpi4py 3.0 keeps its private communicators to itself, so its trees stay as they are.
if hasattr(MPI, "_commctx_intra") or not _USE_TREES:
    replace(Comm, "reduce", reduce)
    replace(Comm, "allreduce", allreduce)
    replace(Intracomm, "scan", scan)
    replace(Intracomm, "exscan", exscan)
