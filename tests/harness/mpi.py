"""One installed MPI: how to build a program for it, and how to start a job on it."""

import os
import re
import shlex
import signal
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .build import Build, exported_symbols, output_of, produce
from .job import Result, execute
from .transport import Transport, read_traffic

# By source suffix: the MPI's wrapper, and the system compiler that is given its flags. The wrappers
# themselves are not run, because conda's call compilers that are not installed.
_LANGUAGES = {
    ".c": ("mpicc", ["gcc"]),
    ".cpp": ("mpicc", ["g++", "-std=c++20", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]),
    ".f90": ("mpif90", ["gfortran", "-cpp", "-fallow-argument-mismatch"]),
}

# Lets a job start as root, with more ranks than cores, on this host alone.
_OPEN_MPI_SETTINGS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_mtl": "^psm,psm2,ofi",  # Looking for these networks doubles the time to start.
}
_INTEL_SETTINGS = {"I_MPI_FABRICS": "shm", "I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}

# qemu-user has no process_vm_readv, and the launcher, being native, lays out its memory otherwise.
_EMULATED_SETTINGS = {
    "UCX_TLS": "self,posix",
    "UCX_MEM_EVENTS": "no",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "PMIX_MCA_gds": "hash",
}

# MPICH's last words before it asks the launcher to end the job.
_WORLD_ABORTED = re.compile(r"^Abort\(-?\d+\) on node \d+ \(rank \d+ in comm 0\)", re.MULTILINE)

# What Open MPI's launcher says once it has ended a job.
_JOB_ABORTED = re.compile(
    r"the job has been aborted|noticed that process rank|MPI_ABORT was invoked"
)


@dataclass(frozen=True)
class Mpi:
    name: str
    build: Build
    prefix: Path
    suffix: str = ""  # Debian tells its MPIs apart as mpiexec.mpich and mpiexec.openmpi.
    standard_abi: bool = False

    def tool(self, name: str) -> Path:
        return self.prefix / "bin" / (name + self.suffix)

    @property
    def python(self) -> Path:
        return self.prefix / "bin/python3"

    @cached_property
    def _banner(self) -> str:
        return output_of(self.tool("mpiexec"), "--version")

    @property
    def family(self) -> str:
        """One of mpich, openmpi, mvapich and intel."""
        if "Intel" in self._banner:
            return "intel"
        if re.search("open-mpi|Open MPI|OpenRTE", self._banner):
            return "openmpi"
        return "mvapich" if any(self.prefix.glob("conda-meta/mvapich-*")) else "mpich"

    @property
    def version(self) -> tuple[int, ...]:
        """The major and minor version of the implementation, not of the standard."""
        return tuple(map(int, re.findall(r"(\d+)\.(\d+)", self._banner)[0]))

    @property
    def abi(self) -> str:
        if self.standard_abi:
            return "standard"
        return "openmpi" if self.family == "openmpi" else "mpich"

    def flags(self, wrapper: str = "mpicc") -> list[str]:
        """The flags that compile and link against this MPI."""
        folder = self.prefix / "lib"
        if self.family == "intel":  # Only its run time is packaged; MPICH's headers fit it.
            shown = output_of(f"{wrapper}.mpich", "-show").split()
            flags = [flag for flag in shown if flag.startswith("-I")]
            flags += [f"-L{folder}", "-lmpifort", "-lmpi"]
        else:
            tool = self.tool(wrapper + ("_abi" if self.standard_abi else ""))
            tool = self.build.foreign_root / tool.name if self.build.arch else tool
            flags = shlex.split(output_of(tool, "-show"))[1:]
        return flags if self.suffix else [*flags, f"-Wl,-rpath,{folder},--allow-shlib-undefined"]

    @cached_property
    def library(self) -> Path:
        flags = self.flags()
        folders = [Path(flag[2:]) for flag in flags if flag.startswith("-L")]
        name = [flag[2:] for flag in flags if flag.startswith("-lmpi")][-1]
        return next(path for folder in folders if (path := folder / f"lib{name}.so").exists())

    @cached_property
    def symbols(self) -> set[str]:
        return exported_symbols(self.library)

    @property
    def _products(self) -> Path:
        folder = self.build.folder / "programs" / self.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def compile(self, *sources: Path, flags: Sequence[str | Path] = ()) -> Path:
        """Builds a C, C++ or Fortran program; with -shared among the flags, a library."""
        wrapper, (driver, *dialect) = _LANGUAGES[sources[0].suffix.lower()]
        compiler = [self.build.compiler(driver), *dialect]
        headers = [*sources[0].parent.glob("*.h"), *sources[0].parent.glob("*.inc")]
        options = ["-O1", "-g", "-fPIC", "-pthread", f"-I{self.build.folder}/interpose/include"]
        if wrapper == "mpif90":
            options.append(f"-J{self._products}")
        command = [*compiler, *options, *sources, *flags, *self.flags(wrapper)]
        return produce(self._products, [*sources, *headers], command)

    def link(self, *archives: str, flags: Sequence[str | Path] = ()) -> Path:
        """Links static libraries that Meson builds once per ABI: "tests/x/libx-{abi}.a"."""
        inputs = [self.build.target(archive.format(abi=self.abi)) for archive in archives]
        whole = ["-Wl,--whole-archive", *inputs, "-Wl,--no-whole-archive"]
        options = ["-pthread", *self.build.sanitizer_flags, *flags, *self.flags()]
        return produce(self._products, inputs, [self.build.compiler("g++"), *whole, *options])

    @cached_property
    def transport_library(self) -> Path:
        return self.interposer()

    def interposer(self, *additions: str) -> Path:
        """Links the transport, with these archives added to it.

        Exports only the calls that this MPI has, so that Sluice sees which ones it lacks.
        """
        calls = [name for name in sorted(self.symbols) if re.match("P?MPIX?_", name)]
        script = self._products / "transport.map"
        script.write_text(f"{{ global: transport_*; {'; '.join(calls)}; local: *; }};\n")
        flags = ["-shared", f"-Wl,--version-script={script},--no-as-needed"]
        return self.link(*additions, "tests/transport/libtransport-{abi}.a", flags=flags)

    @cached_property
    def yield_library(self) -> Path:
        """Preloaded, it makes MPICH's idle ranks give up their core."""
        return self.build.target("tests/harness/libyield.so")

    @property
    def launcher(self) -> list[str]:
        as_root = ["--allow-run-as-root"] if self.family == "openmpi" else []
        return [str(self.tool("mpiexec")), *as_root]

    @property
    def environment(self) -> dict[str, str]:
        """What the launcher needs in its environment."""
        settings = {"PATH": f"{self.prefix}/bin:{os.environ['PATH']}", "UCX_LOG_LEVEL": "error"}
        settings["MPIR_CVAR_POLLS_BEFORE_YIELD"] = "10"
        if self.family == "openmpi":
            settings |= _OPEN_MPI_SETTINGS
        if self.family == "intel":
            settings |= _INTEL_SETTINGS | {"I_MPI_ROOT": str(self.prefix)}
        if self.build.arch:
            settings |= _EMULATED_SETTINGS
        if self.build.sanitizer_flags:  # The MPIs leak.
            settings |= {"ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "halt_on_error=1"}
            settings |= {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1", "UCX_MEM_EVENTS": "no"}
        return settings

    def _launcher_hung_on_abort(self, result: Result) -> bool:
        """MPICH 4.0's launcher kills its proxy and then waits for ever, if the clock's second
        changes while several ranks abort. Open MPI 4's may hang after it has killed the ranks. A
        hung rank would be alive, and keep the proxy alive."""
        if (self.family, self.version[0]) == ("openmpi", 4):
            return bool(result.zombies and _JOB_ABORTED.search(result.stderr))
        return (
            (self.family, self.version) == ("mpich", (4, 0))
            and "hydra_pmi_proxy" in result.zombies
            and _WORLD_ABORTED.search(result.stderr) is not None
        )

    def _launcher_crashed(self, result: Result) -> bool:
        """Open MPI 4's launcher now and then gets a rank's fatal error garbled, and may crash on
        it. A rank's crash would give a positive status."""
        is_open_mpi_4 = (self.family, self.version[0]) == ("openmpi", 4)
        return is_open_mpi_4 and result.returncode == -signal.SIGSEGV

    def run(
        self,
        program: Path | Sequence[str | Path],
        ranks: int = 2,
        *,
        sluice: bool = True,
        limit: int | str | None = None,
        env: Mapping[str, str] | None = None,
        transport: Transport | None = None,
        timeout: float = 120,
        before: Sequence[Path] = (),
        behind: Sequence[Path] = (),
        launcher_args: Sequence[str] = (),
        cwd: Path | None = None,
    ) -> Result:
        """Runs a job. Its ranks preload `before`, Sluice, `behind` and the transport, in order."""
        settings = self.environment | ({} if limit is None else {"SLUICE_LIMIT": str(limit)})
        preload = [*self.build.sanitizer_runtime, *before]
        preload += [self.build.libsluice, *behind] if sluice else behind
        preload += [transport.library or self.transport_library] if transport else []
        preload += [self.yield_library] if self.family in ("mpich", "mvapich") else []
        if missing := [library for library in preload if not library.exists()]:
            raise FileNotFoundError(f"{missing[0]} is not built: run ninja -C {self.build.folder}")
        command = [*self.launcher, *launcher_args, "-n", str(ranks)]
        command += self.build.command([program] if isinstance(program, Path) else program, preload)
        with tempfile.NamedTemporaryFile(prefix="transport-") as file:
            report = Path(file.name)
            if transport:
                settings |= transport.environment(judge_room=sluice, report=report)
            settings |= env or {}
            result = execute(command, env=settings, timeout=timeout, cwd=cwd)
            hung = result.timed_out and not self._launcher_hung_on_abort(result)
            crashed = self._launcher_crashed(result)
            traffic = read_traffic(report)
            return replace(result, timed_out=hung, launcher_crashed=crashed, traffic=traffic)


def over(provider: str) -> dict[str, str]:
    """Open MPI's and MPICH's settings to send every message through this libfabric provider.

    Left to itself, MPICH may take `sockets`, which stalls now and then in a burst of messages.
    """
    return {
        "FI_PROVIDER": provider,
        "FI_TCP_IFACE": "lo",
        "OMPI_MCA_pml": "cm",
        "OMPI_MCA_mtl": "ofi",
        "OMPI_MCA_btl": "self",
        "OMPI_MCA_mtl_ofi_provider_include": provider,
        "MPIR_CVAR_CH4_NETMOD": "ofi",
        "I_MPI_FABRICS": "ofi",
    }
