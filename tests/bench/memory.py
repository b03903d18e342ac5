"""Reports the memory that a split 3 GiB Send or Bcast costs a rank. A benchmark, not a test.

Run: python3 -m pytest -qs tests/bench/memory.py --build=DIR [--mpi=PREFIX]...
"""

import re
from pathlib import Path


def worst_mib(result, figure):
    return max(map(int, re.findall(rf"{figure} (-?\d+)", result.check().stdout))) / 1024


def test_report(mpi):
    program = mpi.compile(Path(__file__).with_name("memory.c"))
    print(f"\n{mpi.name}: MiB on the worse of 2 ranks; the peak leaves out the buffer")
    print(f"{'':14}{'added by call':>14}{'peak':>8}")
    for call in ("Send", "Bcast"):
        for name, sluice in (("bare", False), ("Sluice", True)):
            result = mpi.run([program, call], sluice=sluice)
            added, peak = (worst_mib(result, figure) for figure in ("added", "peak"))
            print(f"{call:6}{name:8}{added:14.1f}{peak:8.1f}")
