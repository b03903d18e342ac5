"""What the random programs leave out, because it fails on a bare MPI."""

import re

from harness import Mpi

MPICH_FAMILY = "mpich|mvapich|intel"

# The feature, an expression for the start of "FAMILY-VERSION over NETWORK with threads", and what
# goes wrong.
FAULTS = [
    ("any-source", "mpich-5.* over tcp", "a receive may never match"),
    ("any-source", "openmpi-5.*libfabric", "it matches out of order beside a named source"),
    ("any-source-truncation", "mpich-5|mvapich", "the receive succeeds"),
    ("claimed-send-cancel", r"mpich-3\.", "the Wait after the Cancel waits for the Mrecv"),
    ("crowds", ".*libfabric", "the tcp provider holds only some 64 unexpected messages"),
    ("empty-truncation", "intel", "the receive succeeds"),
    ("errors-among-some", "openmpi", "it frees all the failed requests, and reports one"),
    ("errors-among-some", r"mpich-3\.", "Testsome frees requests that it does not report"),
    ("errors-beside-sends", r"openmpi-[34]\.", "it frees pending sends, whose status is unset"),
    ("errors-in-long-waitall", "openmpi.* with threads", "it never returns"),
    ("errors-in-long-waitall", MPICH_FAMILY, "it reports requests as complete that it has left"),
    ("errors-in-testall", MPICH_FAMILY, "it reports requests as complete that it has not freed"),
    ("errors-in-waitall", "openmpi.* with threads", "it never returns"),
    ("late-matched-receive", "(mpich|mvapich|intel).*libfabric", "the wrong Ssend completes"),
    ("matched-probe", "openmpi.*libfabric", "the Mrecv of an Ssend never ends"),
    ("matched-truncation", r"mpich-3\.", "the receive succeeds, or its status is empty"),
    ("persistent-bsend", "openmpi", "a request that is started again sends its old data"),
    ("persistent-truncation", "intel|mpich-5|mvapich", "the receive succeeds"),
    ("persistent-truncation", "openmpi", "Waitany loses the request"),
    ("persistent-truncation", r"mpich-3\.", "the status is empty"),
    ("receive-cancel", "(mpich-5|mvapich).*libfabric", "it may take a message all the same"),
    ("self-truncation", "openmpi", "the receive succeeds"),
    ("send-cancel", "mpich-5|mvapich", "MPI_Cancel crashes in UCX"),
    ("send-cancel", "openmpi.*libfabric", "it crashes"),
    ("sendrecv-truncation", r"mpich-3\.", "it never returns"),
    ("single-block", "(mpich-5|mvapich).*libfabric", "a short message fills all of the room"),
    ("strided-send-cancel", r"mpich-3\.", "an earlier message is cancelled in its place"),
    ("strided-truncation", "mpich-5.* over tcp", "the room is filled with other bytes"),
    ("strided-truncation", "openmpi", "the receive never ends"),
    ("truncation", "(mpich|mvapich|intel).*libfabric", "a later call fails"),
    ("truncation", "intel", "the receive succeeds if the message is still arriving"),
    ("truncation", "openmpi.*libfabric", "a truncated Ssend never ends"),
    ("truncation", r"mpich-3\.", "a later call may never return"),
    ("truncation-class", r"mpich-[35]|mvapich|intel", "among many, some fail with MPI_ERR_OTHER"),
    ("unmatched-send-cancel", r"(?!mpich-3\.)", "the Wait after a Cancel waits for the receiver"),
]


def left_out(mpi: Mpi, network: str, threads: int) -> list[str]:
    name = f"{mpi.family}-{'.'.join(map(str, mpi.version))} over {network}"
    name += " with threads" if threads > 1 else ""
    return sorted({feature for feature, where, _ in FAULTS if re.match(where, name)})
