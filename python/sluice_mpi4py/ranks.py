"""Whom a rank deals with in a collective."""

from __future__ import annotations

from mpi4py import MPI
from mpi4py.MPI import Comm

_TOPOLOGIES = {MPI.CART: MPI.Cartcomm, MPI.GRAPH: MPI.Graphcomm, MPI.DIST_GRAPH: MPI.Distgraphcomm}


def peers(comm: Comm) -> int:
    return MPI.Intercomm(comm).Get_remote_size() if Comm.Is_inter(comm) else Comm.Get_size(comm)


def degrees(comm: Comm) -> tuple[int, int]:
    return _TOPOLOGIES[Comm.Get_topology(comm)](comm).degrees


def roles(comm: Comm, root: int) -> tuple[bool, bool]:
    """Whether this rank is the root, and whether it is one of the root's peers."""
    if Comm.Is_inter(comm):
        return root == MPI.ROOT, root not in (MPI.ROOT, MPI.PROC_NULL)
    return root == Comm.Get_rank(comm), True
