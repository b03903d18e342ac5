"""The Meson build folder under test."""

import hashlib
import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

_TRIPLETS = {"aarch64": "aarch64-linux-gnu", "ppc64le": "powerpc64le-linux-gnu"}


def output_of(*command: str | Path) -> str:
    """Runs a build tool, and raises with all that it said if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def produce(folder: Path, inputs: Sequence[Path], command: Sequence[str | Path]) -> Path:
    """Runs a compiler, unless its product is newer than the inputs."""
    digest = hashlib.sha256(repr(command).encode()).hexdigest()[:8]
    product = folder / digest / inputs[0].stem
    if "-shared" in command:
        product = product.with_suffix(".so")
    if not product.exists() or max(map(os.path.getmtime, inputs)) > os.path.getmtime(product):
        product.parent.mkdir(parents=True, exist_ok=True)
        output_of(*command, "-o", product)
    return product


def exported_symbols(library: Path) -> set[str]:
    listing = output_of("nm", "--dynamic", "--defined-only", library)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


@dataclass(frozen=True)
class Build:
    folder: Path
    arch: str | None = None  # The processor of a cross build, whose programs run under qemu-user.
    release: Path | None = None  # An unpacked archive, to be tested in place of what is built here.

    @property
    def libsluice(self) -> Path:
        if self.release:
            return self.release / "lib/libsluice.so"
        return self.folder / "interpose/libsluice.so"

    @property
    def wrapper(self) -> Path:
        return self.release / "bin/sluice" if self.release else self.folder / "scripts/sluice"

    @property
    def foreign_root(self) -> Path:
        """Where scripts/cross.sh has unpacked Debian's packages for that processor."""
        return REPOSITORY / f"build-debian/{self.arch}"

    def compiler(self, name: str) -> str:
        if self.arch and name == "gfortran":
            pytest.skip("Fortran is not cross-compiled")
        return f"{_TRIPLETS[self.arch]}-{name}" if self.arch else name

    def command(self, words: Sequence[str | Path], preload: Sequence[Path]) -> list[str | Path]:
        """Runs these words with the libraries preloaded. Only one program can be emulated: the
        first among the words that was built here."""
        setting = f"LD_PRELOAD={':'.join(map(str, preload))}"
        if not self.arch:
            return ["env", setting, *words]
        for place, word in enumerate(words):
            if isinstance(word, Path) and word.is_relative_to(self.folder) and not word.suffix:
                emulator = [f"qemu-{self.arch}", "-L", str(self.foreign_root), "-E", setting]
                return [*words[:place], *emulator, *words[place:]]
        pytest.skip(f"{Path(words[0]).name} is not emulated")

    def target(self, name: str) -> Path:
        """Brings one Ninja target up to date, so that a run compiles only what it uses."""
        output_of("ninja", "-C", self.folder, name)
        return self.folder / name

    def compile(self, *sources: Path, flags: Sequence[str | Path] = ()) -> Path:
        """Builds a C program that has no MPI; with -shared among the flags, a library."""
        command = [self.compiler("gcc"), "-O1", "-g", "-fPIC", *sources, *flags, "-ldl"]
        return produce(self.folder / "programs/serial", sources, command)

    @cached_property
    def sanitizer_flags(self) -> list[str]:
        options = json.loads((self.folder / "meson-info/intro-buildoptions.json").read_text())
        chosen = next(option["value"] for option in options if option["name"] == "b_sanitize")
        return [] if chosen == "none" else [f"-fsanitize={chosen}"]

    @cached_property
    def sanitizer_runtime(self) -> list[Path]:
        """It has to come first in the preload, and needs libstdc++ there to follow a throw."""
        if not self.sanitizer_flags:
            return []
        names = (
            "libtsan.so" if "thread" in self.sanitizer_flags[0] else "libasan.so",
            "libstdc++.so",
        )
        return [Path(output_of("gcc", f"-print-file-name={name}").strip()) for name in names]
