"""Writes an HDF5 file in parallel, reads it back another way, and checks it. Three ranks."""

import h5py
import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
whole = np.arange(300 * 200.0).reshape(300, 200)
rows = np.s_[[0, 10, 110][comm.rank] : [10, 110, 300][comm.rank]]  # Ranks bring different sizes.
columns = np.s_[:, comm.rank :: comm.size]
LAYOUTS = {"contiguous": None, "chunked": (64, 64)}

with h5py.File("data.h5", "w", driver="mpio", comm=comm) as file:
    for layout, chunks in LAYOUTS.items():
        independent, collective = (
            file.create_dataset(f"{layout}/{mode}", whole.shape, whole.dtype, chunks=chunks)
            for mode in ("independent", "collective")
        )
        independent[rows] = whole[rows]
        with collective.collective:
            collective[columns] = whole[columns]

with h5py.File("data.h5", "r", driver="mpio", comm=comm) as file:
    for layout in LAYOUTS:
        dataset = file[f"{layout}/independent"]
        with dataset.collective:
            assert np.array_equal(dataset[columns], whole[columns])
        assert np.array_equal(file[f"{layout}/collective"][rows], whole[rows])

if comm.rank == 0:
    with h5py.File("data.h5", "r") as file:  # Without MPI.
        assert all(
            np.array_equal(data, whole) for group in file.values() for data in group.values()
        )
    print("verified")
