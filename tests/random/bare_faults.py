"""What the random programs leave out, because it fails on a bare MPI."""

import re

from harness import Mpi

MPICH_FAMILY = "mpich|mvapich|intel"

# The feature, an expression for the start of "FAMILY-VERSION over NETWORK with threads", and what
# goes wrong.
FAULTS = [
    ("unmatched-send-cancel", r"(?!mpich-3\.)", "the Wait after a Cancel waits for the receiver"),
    ("send-cancel", "mpich-5|mvapich", "MPI_Cancel crashes in UCX"),
    ("errors-in-testall", MPICH_FAMILY, "it reports requests as complete that it has not freed"),
    ("any-source-truncation", "mpich-5|mvapich", "the receive succeeds"),
    ("persistent-truncation", r"mpich-3\.", "the status is empty"),
    ("errors-among-some", r"mpich-3\.", "Testsome frees requests that it does not report"),
    ("persistent-truncation", "intel", "the receive succeeds"),
    ("empty-truncation", "intel", "the receive succeeds"),
    ("persistent-bsend", "openmpi", "a request that is started again sends its old data"),
    ("strided-truncation", "openmpi", "the receive never ends"),
    ("self-truncation", "openmpi", "the receive succeeds"),
    ("persistent-truncation", "openmpi", "Waitany loses the request"),
    ("errors-in-waitall", "openmpi.* with threads", "it never returns"),
    ("errors-in-long-waitall", "openmpi.* with threads", "it never returns"),
    ("errors-in-long-waitall", MPICH_FAMILY, "it reports requests as complete that it has left"),
    ("strided-truncation", r"mpich-3\.", "the receive never ends"),
    ("matched-probe", "openmpi.*libfabric", "the Mrecv of an Ssend never ends"),
    ("crowds", ".*libfabric", "the tcp provider stalls on about 64 unexpected messages"),
    ("errors-among-some", "openmpi", "it frees all the failed requests, and reports one"),
]

# Open MPI's remote reads and writes copy all of a long message, however short the receive is.
SETTINGS = {f"OMPI_MCA_btl_{name}_flags": "send,inplace" for name in ("self", "vader", "tcp")}
SETTINGS |= {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma,knem,xpmem"}


def left_out(mpi: Mpi, network: str, threads: int) -> list[str]:
    name = f"{mpi.family}-{'.'.join(map(str, mpi.version))} over {network}"
    name += " with threads" if threads > 1 else ""
    return sorted({feature for feature, where, _ in FAULTS if re.match(where, name)})
