"""Reports Sluice's time as a ratio to the bare MPI's. A benchmark, not a test.

Run on an idle machine: python3 -m pytest -qs tests/bench/speed.py --build=DIR [--mpi=PREFIX]...
"""

import statistics
from pathlib import Path

import pytest
from harness import execute


@pytest.mark.parametrize("arguments", [["21"], []], ids=["small", "large"])
def test_report(build, mpi, arguments):
    program = mpi.compile(Path(__file__).with_name("speed.c"), flags=["-O2", "-ldl"])
    # Not mpi.run(), whose ranks yield when idle.
    command = [build.wrapper, *mpi.launcher, "-n", "2", program, *arguments]
    environment = mpi.environment | {"OMPI_MCA_mpi_yield_when_idle": "0"}
    result = execute(command, env=environment, timeout=600).check()
    print(f"\n{mpi.name}: time under Sluice / time bare; median, least and most")
    for line in result.stdout.splitlines():
        name, _, figures = line.rpartition(":")
        ratios = [float(figure) for figure in figures.split()]
        print(f"{name:50}{statistics.median(ratios):6.2f}{min(ratios):6.2f}{max(ratios):6.2f}")
