"""mpi4py keeps Python's lock during local MPI calls, and a Python op needs that lock."""

import time

import mpi4py
import numpy as np

mpi4py.rc.thread_level = "single"
from mpi4py import MPI  # noqa: E402


def larger(source, target, _datatype):
    values = np.frombuffer(target, np.int32)
    np.maximum(values, np.frombuffer(source, np.int32), out=values)


world = MPI.COMM_WORLD
op = MPI.Op.Create(larger, commute=True)
mine = np.arange(1 << 22, dtype=np.int32) + world.rank
largest = np.zeros_like(mine)
request = world.Iallreduce(mine, largest, op)
end = time.monotonic() + 0.5
while time.monotonic() < end:
    MPI.DOUBLE.Create_vector(2, 1, 2).Commit().Free()
request.Wait()
op.Free()
assert np.array_equal(largest, mine - world.rank + world.size - 1)
if world.rank == 0:
    print("finished")
