"""Parallel HDF5, through h5py."""

from pathlib import Path

import pytest
from harness import KIB, Transport, execute
from harness.python import hook_environment, require_mpi4py

HAS_PARALLEL_H5PY = "import h5py; assert h5py.get_config().mpi"


@pytest.mark.parametrize("limit", [1000, 64 * KIB])
def test_reads_and_writes_are_split(mpi, tmp_path, limit):
    require_mpi4py(mpi)
    if not execute([*mpi.launcher, "-n", "1", mpi.python, "-c", HAS_PARALLEL_H5PY]).ok:
        pytest.skip("no parallel h5py is built for this MPI")
    command = [mpi.python, "-m", "mpi4py", Path(__file__).with_name("parallel_hdf5.py")]
    options = {"cwd": tmp_path, "transport": Transport(limit)}
    bare = mpi.run(command, 3, sluice=False, **options)
    assert "transport: refused MPI_File_" in bare.stderr, bare
    result = mpi.run(command, 3, limit=limit, env=hook_environment(mpi), **options).check()
    assert "verified" in result.stdout and result.sluice_lines == [], result
