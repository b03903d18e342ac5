"""The ways in which the ranks of one host can be made to talk."""

import pytest

from .mpi import Mpi, over

NETWORKS = ["memory", "tcp", "libfabric"]

# Each MPI reads its own variables and ignores the rest.
TCP = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "MPIR_CVAR_NOLOCAL": "1",
    "UCX_TLS": "self,tcp",
    "UCX_NET_DEVICES": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "I_MPI_FABRICS": "ofi",
}

# Open MPI's remote reads and writes copy all of a long message, however short the receive is.
SHORT_RECEIVES = {f"OMPI_MCA_btl_{name}_flags": "send,inplace" for name in ("self", "vader", "tcp")}
SHORT_RECEIVES |= {
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma,knem,xpmem",
}


def settings_for(mpi: Mpi, network: str) -> dict[str, str]:
    """Shared memory, the MPI's usual way to TCP, or libfabric's. Skips what the MPI lacks."""
    if network == "memory":
        return {}
    if network == "tcp":
        if mpi.family in ("intel", "mvapich"):  # MVAPICH's UCX does not start with TCP alone.
            pytest.skip("this MPI reaches TCP through libfabric alone")
        return TCP
    if mpi.suffix != ".openmpi" and not (mpi.prefix / "lib/libfabric.so.1").exists():
        pytest.skip("this MPI has no libfabric")
    settings = TCP | over("tcp;ofi_rxm" if mpi.family == "openmpi" else "tcp")
    settings["MPIR_CVAR_CH4_OFI_ENABLE_PT2PT_NOPACK"] = "0"  # Or MPICH 5 may crash in Imrecv.
    if mpi.family == "intel":
        settings["FI_PROVIDER_PATH"] = str(mpi.prefix / "lib")
    return settings
