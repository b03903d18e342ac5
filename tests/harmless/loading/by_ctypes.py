"""Makes every call, Init too, through the MPI's own handle. Usage: by_ctypes.py LIBRARY ABI."""

import ctypes
import sys

library, abi = sys.argv[1:]
mpi = ctypes.CDLL(library)
if abi == "openmpi":
    names = ("ompi_mpi_comm_world", "ompi_mpi_byte")
    handles = [ctypes.addressof(ctypes.c_char.in_dll(mpi, name)) for name in names]
else:
    handles = {"mpich": [0x44000000, 0x4C00010D], "standard": [0x101, 0x247]}[abi]
world, byte = map(ctypes.c_void_p, handles)

rank, status = ctypes.c_int(), ctypes.create_string_buffer(64)
data = ctypes.create_string_buffer(10000)
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
if rank.value == 0:
    mpi.MPI_Send(b"x" * len(data), len(data), byte, 1, 0, world)
else:
    mpi.MPI_Recv(data, len(data), byte, 0, 0, world, status)
    print(f"received {len(data.value)} bytes")
mpi.MPI_Finalize()
