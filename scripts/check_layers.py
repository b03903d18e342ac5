#!/usr/bin/env python3
"""Checks that the files named on the command line keep to the order of src/layers.txt."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"

# Headers that are written from a table, or that a program shares with the front.
OUTSIDE = {
    "settings_table.hpp": "settings",
    "args.hpp": "mpi",
    "real.hpp": "mpi",
    "build_facts.hpp": "base",
    "call_table.hpp": "base",
    "find_mpi.hpp": "probe",
}


def read_layers() -> dict[str, int]:
    lines = [line for line in (SOURCE / "layers.txt").read_text().splitlines() if line[0] != "#"]
    return {folder: height for height, line in enumerate(lines) for folder in line.split()}


def complaints(path: Path, layers: dict[str, int]) -> Iterator[str]:
    own = path.parent.name
    if own not in layers:
        yield f"{path}: {own} is not in src/layers.txt"
        return
    for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        other = OUTSIDE.get(header, header.partition("/")[0])
        if other != own and layers.get(other, len(layers)) >= layers[own]:
            yield f"{path}: {own} may not include {header}, which is not in a lower layer"


if __name__ == "__main__":
    layers = read_layers()
    found = [line for name in sys.argv[1:] for line in complaints(Path(name), layers)]
    sys.exit("\n".join(found) or None)
