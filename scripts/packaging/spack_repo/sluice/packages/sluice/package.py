# Spack defines its directives, and the attributes of a package, only as it runs.
# mypy: ignore-errors
# ruff: noqa: F403, F405, I001, RUF012
from pathlib import Path

from spack_repo.builtin.build_systems.meson import MesonPackage

from spack.package import *


class Sluice(MesonPackage):
    """Splits the oversized messages of unmodified MPI programs."""

    # The checkout that holds this recipe.
    git = (Path(__file__).parent / "../../../../../..").resolve().as_uri()

    version("main", branch="main")

    variant("cuda", default=False, description="Serve GPU buffers")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("meson@1:", type="build")
    depends_on("python@3.8:", type="build")
    depends_on("cuda@12:", type="build", when="+cuda")
    depends_on("libunwind")
    depends_on("elfutils")
    depends_on("mpi@3:")

    requires("platform=linux")
    conflicts("%gcc@:10", msg="Sluice needs C++20 coroutines")

    sanity_check_is_file = ["bin/sluice", "lib/libsluice.so"]

    def meson_args(self) -> list:
        args = [f"-Dmpicc={self.spec['mpi'].mpicc}"]
        if not self.spec.satisfies("+cuda"):
            return [*args, "-Dcuda=disabled"]
        return [*args, "-Dcuda=enabled", f"-Dgpu_headers={self.spec['cuda'].prefix.include}"]
