"""CuPy arrays through mpi4py, on two ranks."""

from mpi4py import MPI

import cupy  # isort: skip  (After MPI_Init, which is the harder order.)

world = MPI.COMM_WORLD
peer = 1 - world.rank
cupy.cuda.Device(world.rank % cupy.cuda.runtime.getDeviceCount()).use()

for size in (1, 10_000_001):
    base = cupy.arange(size, dtype="int64")
    out, into = base * (world.rank + 1), cupy.zeros_like(base)
    cupy.cuda.get_current_stream().synchronize()
    world.Sendrecv(out, peer, recvbuf=into, source=peer)
    assert cupy.array_equal(into, base * (peer + 1))
    part = slice(1_000_000)  # This is staged whole, and more than the pool may draw a warning.
    world.Iallreduce(out[part], into[part]).Wait()
    assert cupy.array_equal(into[part], base[part] * 3)
    world.Bcast(out, root=1)
    assert cupy.array_equal(out, base * 2)

print("passed")
