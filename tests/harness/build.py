"""The Meson build folder under test."""

import json
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def output_of(*command: str | Path) -> str:
    """Runs a build tool, and raises with all that it said if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def exported_symbols(library: Path) -> set[str]:
    listing = output_of("nm", "--dynamic", "--defined-only", library)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def libsluice(self) -> Path:
        return self.folder / "interpose/libsluice.so"

    @property
    def wrapper(self) -> Path:
        return self.folder / "scripts/sluice"

    def target(self, name: str) -> Path:
        """Brings one Ninja target up to date, so that a run compiles only what it uses."""
        output_of("ninja", "-C", self.folder, name)
        return self.folder / name

    @cached_property
    def sanitizer_flags(self) -> list[str]:
        options = json.loads((self.folder / "meson-info/intro-buildoptions.json").read_text())
        chosen = next(option["value"] for option in options if option["name"] == "b_sanitize")
        return [] if chosen == "none" else [f"-fsanitize={chosen}"]

    @cached_property
    def sanitizer_runtime(self) -> list[Path]:
        """ASan has to come first in the preload, and needs libstdc++ there to follow a throw."""
        if not any("address" in flag for flag in self.sanitizer_flags):
            return []
        names = ("libasan.so", "libstdc++.so")
        return [Path(output_of("gcc", f"-print-file-name={name}").strip()) for name in names]
