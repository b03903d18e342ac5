"""Makes each upper-case collective on three ranks, in each way to spell it: through mpi4py, and
through the large-count calls of Sluice's hook, on every rank and on some. All must agree."""

import numpy as np
from mpi4py import MPI
from mpi4py.MPI import IN_PLACE, INT
from sluice_mpi4py.large_counts import call_large

world = MPI.COMM_WORLD
rank = world.rank
ring = world.Create_cart([3], [True])
inter = world.Split(rank == 0).Create_intercomm(0, world, 1 if rank == 0 else 0)
inter_root = [0, MPI.ROOT, MPI.PROC_NULL][rank]
a, b = np.zeros(12, "i"), np.zeros(12, "i")
counts, places = [1, 2, 3], np.array([9, 5, 0])
own = counts[rank]


class DeviceArray:
    """Has only the interface of one."""

    def __init__(self, array):
        self.__cuda_array_interface__ = array.__array_interface__ | {"version": 2}


def at_root(spec, otherwise=None):
    return spec if rank == 1 else otherwise


CALLS = [
    ("Bcast", world, [a, (5, 3)], 1),
    ("Bcast", world, [a, None, 2, "i"]),
    ("Bcast", world, a.reshape(3, 4).T),
    ("Bcast", inter, a, inter_root),
    ("Gather", world, a[:4], at_root(b), 1),
    ("Gather", world, at_root(IN_PLACE, [a, 2]), [b, 2, INT], 1),
    ("Gather", inter, a, b, inter_root),
    ("Gatherv", world, [a, own], at_root([b, counts, places, INT]), 1),
    ("Gatherv", world, [a, own], [b, counts]),
    ("Gatherv", world, a[: 4 - (rank == 2)], b[:11]),
    ("Scatter", world, at_root(a), b[:4], 1),
    ("Scatter", world, a, at_root(IN_PLACE, b[:4]), 1),
    ("Scatterv", world, [a, (counts, places)], [b, own, INT]),
    ("Scatterv", world, [a, 2, 4, INT], b[:2]),
    ("Scatterv", inter, [a, [5]], b[:5], inter_root),
    ("Allgather", world, DeviceArray(a[:4]), DeviceArray(b)),
    ("Allgather", world, IN_PLACE, a),
    ("Allgatherv", world, [a, own], [b, (counts, None), "i"]),
    ("Alltoall", world, a, [b, INT]),
    ("Alltoall", world, IN_PLACE, a),
    ("Alltoallv", world, [a, counts, places, INT], [b, own]),
    ("Alltoallv", world, IN_PLACE, a),
    (
        "Alltoallw",
        world,
        [a, counts, 4 * places, [INT] * 3],
        [b, ([own] * 3, [0, 16, 32]), [INT] * 3],
    ),
    ("Neighbor_allgather", ring, a[:6], b),
    ("Neighbor_allgatherv", ring, a[:2], [b, 2, [7, 1], INT]),
    ("Neighbor_alltoall", ring, a, b),
    ("Neighbor_alltoallv", ring, [a, 3, 5, INT], [b, [3, 3]]),
    ("Neighbor_alltoallw", ring, [a, [INT] * 2], [b, [1, 1], [8, 0], [INT] * 2]),
    ("Reduce", world, a, at_root(b), MPI.MAX, 1),
    ("Reduce", world, at_root(IN_PLACE, a), a, MPI.SUM, 1),
    ("Reduce", inter, a, b, MPI.SUM, inter_root),
    ("Allreduce", world, a, b),
    ("Allreduce", world, IN_PLACE, a, MPI.PROD),
    ("Allreduce", world, a, b[:5]),
    ("Allreduce", world, a, bytes(48)),
    ("Scan", world, a, b),
    ("Exscan", world, IN_PLACE, a),
    ("Reduce_scatter_block", world, a, b[:4]),
    ("Reduce_scatter_block", world, IN_PLACE, a),
    ("Reduce_scatter", world, a[:6], b[:own], counts),
    ("Reduce_scatter", world, IN_PLACE, a[:6], counts, MPI.MIN),
]


def outcome(is_large, name, comm, *args):
    a[:], b[:] = np.arange(12) + 100 * rank, -1
    try:
        request = call_large(name, comm, *args) if is_large else getattr(comm, name)(*args)
    except (BufferError, ValueError) as error:
        assert name.endswith("llreduce"), (name, error)
        return type(error)
    if name.startswith("I"):
        request.Wait()
    return a.tolist(), b.tolist()


for blocking, *arguments in CALLS:
    for name in (blocking, f"I{blocking.lower()}"):
        expected = outcome(False, name, *arguments)
        assert outcome(True, name, *arguments) == expected, (name, arguments)
        assert outcome(rank == 1, name, *arguments) == expected, (name, arguments)

without_counts = "Reduce_scatter", world, a[:6], b[:own]
assert outcome(True, *without_counts) == outcome(False, *without_counts)
print(f"all {len({call[0] for call in CALLS}) * 2} calls agree")
