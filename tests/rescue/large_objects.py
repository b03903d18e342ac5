"""Real-size mpi4py programs, which know nothing of Sluice. Usage: large_objects.py SCENARIO"""

import sys
from dataclasses import dataclass

import numpy as np
from mpi4py import MPI

MIB = 1 << 20
ABOVE_INT = 2049 * MIB
TILE = 65521  # Prime, so that a misplaced chunk is noticed.

comm = MPI.COMM_WORLD
rank = comm.rank


def tile(seed):
    return np.random.default_rng(seed).integers(1, 256, TILE, dtype=np.uint8)


def tiles_and_rest(data):
    whole = len(data) - len(data) % TILE
    return data[:whole].reshape(-1, TILE), data[whole:]


def pattern(size, seed):
    data = np.empty(size, np.uint8)
    tiles, rest = tiles_and_rest(data)
    tiles[:], rest[:] = tile(seed), tile(seed)[: len(rest)]
    return data


def verify(data, seed):
    tiles, rest = tiles_and_rest(data)
    expected = tile(seed).tobytes()
    assert all(row.tobytes() == expected for row in tiles)
    assert rest.tobytes() == expected[: len(rest)]
    return Array(len(data), seed)


@dataclass
class Array:
    """Travels as a NumPy array, which is verified on arrival and let go to save memory."""

    size: int
    seed: int

    def __reduce__(self):
        return verify, (pattern(self.size, self.seed), self.seed)


def buffers_of_201_mb():
    size = 201_000_000
    everything = np.concatenate([pattern(size, i) for i in range(2)]) if rank == 0 else None
    scattered, scattered_v, received = (np.zeros(size, np.uint8) for _ in range(3))
    comm.Scatter(everything, scattered)
    comm.Scatterv([everything, [size, size], [size, 0], MPI.BYTE], scattered_v)
    verify(scattered, rank)
    verify(scattered_v, 1 - rank)
    if rank == 0:
        comm.Send(scattered, 1)
    else:
        comm.Recv(received, 0)
        verify(received, 0)


def count_above_int():
    if rank == 0:
        comm.Send(pattern(ABOVE_INT, 1), dest=1)
    else:
        data, status = np.zeros(ABOVE_INT + 1, np.uint8), MPI.Status()
        comm.Irecv(buf=[data, len(data), MPI.UNSIGNED_CHAR], source=0).Wait(status)
        assert status.Get_elements(MPI.UNSIGNED_CHAR) == ABOVE_INT
        verify(data[:-1], 1)


def send():
    status = MPI.Status()
    if rank == 0:
        comm.send(Array(ABOVE_INT, 1), 1, tag=5)
    else:
        assert comm.recv(status=status) == Array(ABOVE_INT, 1)
        assert (status.source, status.tag) == (0, 5)
        assert status.Get_elements(MPI.BYTE) > ABOVE_INT


def isend():
    request = comm.isend(Array(ABOVE_INT, 1), 1) if rank == 0 else comm.irecv(ABOVE_INT + MIB, 0)
    assert MPI.Request.waitall([request]) == [Array(ABOVE_INT, 1) if rank == 1 else None]


def bcast():
    assert comm.bcast(Array(ABOVE_INT, rank), root=1) == Array(ABOVE_INT, 1)


def gather_sizes(*sizes):
    arrays = [Array(size, i) for i, size in enumerate(sizes)]
    assert comm.gather(arrays[rank]) == (arrays if rank == 0 else None)


def allgather():
    arrays = [Array(1025 * MIB, i) for i in range(2)]
    assert comm.allgather(arrays[rank]) == arrays


def scatter():
    arrays = [Array(MIB, 0), Array(ABOVE_INT, 1)]
    assert comm.scatter(arrays) == arrays[rank]


def gatherv_at_a_displacement():
    """Bare, the root raises and the other rank waits for ever."""
    everything = np.zeros(ABOVE_INT + MIB, np.uint8)
    spec = [everything, [MIB, MIB], [0, ABOVE_INT], MPI.BYTE] if rank == 0 else None
    comm.Gatherv(pattern(MIB, rank), spec)
    if rank == 0:
        verify(everything[:MIB], 0)
        verify(everything[ABOVE_INT:], 1)


def scatterv_with_a_stride():
    """Bare, the third displacement wraps inside mpi4py."""
    stride = 1025 * MIB
    everything, mine = np.zeros(2 * stride + MIB, np.uint8), np.zeros(MIB, np.uint8)
    for i in range(3):
        everything[i * stride :][:MIB] = pattern(MIB, i)
    comm.Scatterv([everything, MIB, stride, MPI.BYTE], mine)
    verify(mine, rank)


def iallreduce_above_int():
    data = pattern(ABOVE_INT, 1)
    data &= 0x0F if rank == 0 else 0xF0
    comm.Iallreduce(MPI.IN_PLACE, data, op=MPI.BOR).Wait()
    verify(data, 1)


SCENARIOS = {
    "gatherv-at-a-displacement": gatherv_at_a_displacement,
    "scatterv-with-a-stride": scatterv_with_a_stride,
    "iallreduce-above-int": iallreduce_above_int,
    "buffers-of-201-mb": buffers_of_201_mb,
    "count-above-int": count_above_int,
    "send": send,
    "isend": isend,
    "bcast": bcast,
    "gather": lambda: gather_sizes(*[750 * MIB] * 3),
    "gather-one-large": lambda: gather_sizes(MIB, ABOVE_INT),
    "gather-above-4-gib": lambda: gather_sizes(*[1536 * MIB] * 3),
    "allgather": allgather,
    "scatter": scatter,
}

SCENARIOS[sys.argv[1]]()
comm.Barrier()
if rank == 0:
    print(f"{sys.argv[1]}: verified")
