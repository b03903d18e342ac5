import pytest
from harness import execute
from harness.build import REPOSITORY
from hosts import obstacle, slurm_cluster, two_hosts
from launching import HERE


@pytest.fixture(scope="session")
def sluice(build):
    if build.sanitizer_flags:
        pytest.skip("the wrapper would preload the sanitizers on launchers and shells")
    return build.wrapper


@pytest.fixture(scope="session")
def exchange(mpi):
    return mpi.compile(HERE / "exchange.c")


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    if reason := obstacle():
        pytest.skip(f"no hosts can be made out of namespaces ({reason})")
    with two_hosts(tmp_path_factory.mktemp("hosts")) as made:
        yield made


@pytest.fixture(scope="session")
def slurm(hosts, tmp_path_factory):
    with slurm_cluster(hosts, tmp_path_factory.mktemp("slurm")) as prefix:
        yield prefix


@pytest.fixture(scope="session")
def installed(sluice, build, tmp_path_factory):
    """A prefix that Meson installed into, and that was then moved."""
    folder = tmp_path_factory.mktemp("install")
    execute(["meson", "install", "-C", build.folder, "--no-rebuild", "--destdir", folder]).check()
    [wrapper] = folder.rglob("bin/sluice")
    return wrapper.parents[1].rename(folder / "moved")


@pytest.fixture(params=["modules", "lmod"])
def module(request, installed):
    """Gives the words that run these commands of `module`, and then the words after them."""
    start = "/usr/share/modules/init/sh"
    if request.param == "lmod":
        # Debian's cannot be installed beside Environment Modules.
        start = REPOSITORY / "build-conda/lmod/lmod/lmod/init/sh"
        if not start.exists():
            pytest.skip("Lmod is not installed; scripts/test fetches it with micromamba")

    def prefix(*commands):
        steps = [f"module {each}" for each in (f"use {installed}/share/modulefiles", *commands)]
        return ["sh", "-c", " && ".join([f". {start}", *steps, 'exec "$@"']), "sh"]

    return prefix
