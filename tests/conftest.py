"""The options and fixtures that all tests share. Run: python3 -m pytest tests --build=DIR."""

import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from harness import Build, Mpi
from harness.build import REPOSITORY

_DEBIAN = ["mpich", "openmpi"]

# What adds a group of skipped tests, by a word in the reason for skipping them.
_CURES = {
    "cuda.h": "CUDA_HOME=/a/cuda/toolkit scripts/test, or with no toolkit, so that micromamba\n"
    "  fetches the header: curl -L https://micro.mamba.pm/install.sh | bash && scripts/test",
    "namespaces": "sudo scripts/test, or in a container: docker run --privileged",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("sluice").addoption
    add("--build", type=Path, default=REPOSITORY / "build", help="the Meson build folder")
    for option, text in {
        "--mpi": "also test the MPI installed in PREFIX",
        "--mpi-abi": "also test the standard-ABI library of the MPI in PREFIX",
    }.items():
        add(option, type=Path, action="append", default=[], metavar="PREFIX", help=text)
    add("--real-gpu", action="store_true", help="use NVIDIA's driver, not the stand-in")
    add("--gpu-benchmark", action="store_true", help="measure staging against copies by hand")
    add("--work", default="*", help="a shell pattern for the rows of a long benchmark")
    add("--no-debian", action="store_true", help="leave out Debian's MPICH and Open MPI")
    add("--debian", action="append", choices=_DEBIAN, help="test only this one of Debian's MPIs")
    add("--arch", help="the processor of a cross build; scripts/test sets this")
    add("--archive", type=Path, help="test this archive of scripts/release, not the build's Sluice")
    add("--seed", type=int, default=1, help="the seed of the property tests")
    add("--rounds", type=int, default=20, help="the length of the property tests")
    add("--soak", type=float, metavar="MINUTES", help="for each MPI and network; see scripts/soak")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "big: moves gigabytes; leave out with -m 'not big'")
    config.addinivalue_line("markers", "variant: a costly test much like another; CI leaves it out")
    config.addinivalue_line("markers", "soak: runs for as long as --soak says, and not without it")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.soak is None:
        items[:] = [item for item in items if not item.get_closest_marker("soak")]


def pytest_unconfigure(config: pytest.Config) -> None:
    """Has the last word, so that a run with whole groups skipped does not pass for a full one."""
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        skipped = terminal.stats.get("skipped", [])
        reasons = Counter(test.longrepr[2].removeprefix("Skipped: ") for test in skipped)
        for reason, count in reasons.items():
            for cure in (cure for word, cure in _CURES.items() if word in reason):
                terminal.write_line(f"Left out {count} tests: {reason}\nTo add them: {cure}")


def _unpacked(archive: Path, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.unpack_archive(archive, folder)
    [tree] = folder.iterdir()
    return tree


@cache
def _build(config: pytest.Config) -> Build:
    folder, archive = config.option.build.resolve(), config.option.archive
    return Build(folder, config.option.arch, archive and _unpacked(archive, folder / "release"))


@cache
def _mpis(config: pytest.Config) -> list[Mpi]:
    build, options = _build(config), config.option
    debian = [] if options.no_debian else options.debian or _DEBIAN
    mpis = [Mpi(f"debian-{name}", build, Path("/usr"), f".{name}") for name in debian]
    mpis += [Mpi(prefix.name, build, prefix.resolve()) for prefix in options.mpi]
    for prefix in options.mpi_abi:
        mpis.append(Mpi(f"{prefix.name}-abi", build, prefix.resolve(), standard_abi=True))
    for mpi in mpis:
        if not mpi.tool("mpiexec").exists():
            pytest.exit(f"{mpi.name} is not installed: there is no {mpi.tool('mpiexec')}", 2)
    return mpis


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test that takes `mpi` runs once for each MPI."""
    if "mpi" in metafunc.fixturenames:
        mpis = _mpis(metafunc.config)
        metafunc.parametrize("mpi", mpis, ids=[mpi.name for mpi in mpis], scope="session")


@pytest.fixture(scope="session")
def build(pytestconfig: pytest.Config) -> Build:
    return _build(pytestconfig)


@pytest.fixture(autouse=True)
def _huge_pages(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """With them, malloc's fresh gigabytes cost a fraction of the time."""
    if request.node.get_closest_marker("big"):
        monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
