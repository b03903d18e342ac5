#!/usr/bin/env python3
"""Prints docs/calls.md from the table of calls."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from table import Function, read_families

# By the namespace of a family's function in the engine.
GROUPS = {
    "p2p": "Point-to-point",
    "collective": "Collectives",
    "rma": "One-sided",
    "file": "Files",
    "local": "Datatypes, packing and sizes",
    "large_count": "Large counts in other calls that move no data",
    "request": "Requests, and objects that they may need",
    "lifecycle": "Communicators, start and end",
    "": "Forwarded as they are, and exported because they may wait or take a file offset",
}

OPENING = """\
# Calls

<!-- Written by interpose/document.py. -->

Sluice exports each of these as `MPI_Name` and `PMPI_Name`. [Limits](limits.md) has the MPIs that
it serves, and the few cases in which a call is not split.

- `[_c]`: the large-count form is covered too.
- `*`: Sluice supplies the call on an MPI that lacks it. It also supplies `_c` forms.
- `X_Name` is the extension `MPIX_Name`.

`interpose/unserved.ini` lists the MPIs' other calls, each with the reason why it needs nothing.

A C program gets the large-count calls on an MPI 3 library from `<sluice/large_count.h>`:

```sh
mpicc app.c $(pkg-config --cflags --libs sluice)
```"""


def label(function: Function) -> str:
    forms = [other for other in function.family.functions if other.plain_name == function.name]
    has_wide_form = any(form.wide for form in forms)
    return f"`{function.name}{'[_c]' * has_wide_form}`" + "\\*" * function.is_supplied


def page() -> Iterator[str]:
    yield OPENING
    for namespace, title in GROUPS.items():
        labels = [
            label(function)
            for family in read_families()
            if (family.engine or "").rpartition("::")[0].partition("::")[0] == namespace
            for function in family.functions
            if not function.wide
        ]
        yield f"\n## {title}\n"
        yield textwrap.fill(", ".join(labels), width=100)


if __name__ == "__main__":
    print("\n".join(page()))
