"""Loads Sluice's hook when a program imports mpi4py 3.

When any mpi4py is imported, it also tells the library whether this Python may go on to load CUDA.

Every Python 3 that `sluice` starts runs this file, so it imports next to nothing, and its
annotations are quoted for the sake of old versions.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


_CUDA_PACKAGES = ("cupy", "cuda", "pycuda", "numba", "torch", "jax")


def _announce_cuda() -> None:
    """The limit is settled in MPI_Init, and these are often imported after it."""
    if any(name in sys.modules or PathFinder.find_spec(name) for name in _CUDA_PACKAGES):
        os.putenv("_SLUICE_PYTHON_HAS_CUDA", "1")


def _library_wants_hook() -> bool:
    """It reads the settings files, and knows whether this program is to be left alone."""
    ask = getattr(__import__("ctypes").CDLL(None), "sluice_hooks_python", None)
    return ask is None or ask() != 0


class _Mpi4pyFinder:
    """Lets the other finders locate mpi4py.MPI, and has the hook follow its initialisation."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, _target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != "mpi4py.MPI":
            return None
        _announce_cuda()
        if not sys.modules["mpi4py"].__version__.startswith("3."):
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (other.find_spec(name, path) for other in others if hasattr(other, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        initialise = spec.loader.exec_module

        def initialise_and_mend(module: "ModuleType") -> None:
            initialise(module)
            if _library_wants_hook():
                __import__("sluice_mpi4py")

        spec.loader.exec_module = initialise_and_mend  # type: ignore
        return spec


_FINDER = _Mpi4pyFinder()


def _hook_is_wanted() -> bool:
    setting = os.environ.get("SLUICE_PYTHON_HOOK", "").strip().lower()
    supported = sys.implementation.name == "cpython" and sys.hexversion >= 0x03070000
    return supported and setting not in ("off", "0", "no", "false")


def start(later_folders: "Sequence[str]") -> None:
    """Also imports the next sitecustomize on the path, which takes the place of Sluice's."""
    if _hook_is_wanted() and _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    name = "sitecustomize"
    spec = PathFinder.find_spec(name, later_folders)
    if spec is not None and spec.loader is not None:
        module = sys.modules[name] = type(sys)(name)
        module.__spec__, module.__loader__, module.__file__ = spec, spec.loader, spec.origin
        if spec.submodule_search_locations is not None:
            module.__path__ = spec.submodule_search_locations
        spec.loader.exec_module(module)
