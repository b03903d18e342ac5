"""Prints the tables of docs/performance.md. These are benchmarks, which no test run collects.

On an idle machine: scripts/test -- -qs tests/bench/measure.py [-k NAME]
"""

import re
from collections import defaultdict
from pathlib import Path
from statistics import median

import pytest
from harness import Transport, execute

HERE = Path(__file__).parent


class Figures:
    """The lines "WORK|SIDE|UNIT|VALUE" of one or more runs."""

    def __init__(self, *results):
        self.values = defaultdict(list)
        for result in results:
            for *key, value in re.findall(r"(?m)^(.+)\|(.+)\|(.+)\|(.+)$", result.check().stdout):
                self.values[tuple(key)].append(float(value))
        self.works = list(dict.fromkeys(work for work, _, _ in self.values))

    def times(self, work, side="Sluice"):
        return self.values[work, side, "s"]

    def memory(self, work, side="Sluice"):
        return max(self.values[work, side, "MiB"])

    def slowdown(self, work):
        return median_ratio(self.times(work), self.times(work, "bare"))


def median_ratio(above, below):
    """Turn by turn, so that a slow spell of the machine's weighs on both sides."""
    return median(one / other for one, other in zip(above, below, strict=True))


def table(mpi, title, columns, rows):
    print(f"\n\n{mpi.name}: {title}\n\n| | {' | '.join(columns)} |")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.2f}' for value in values)} |")


def program(mpi, name):
    return mpi.compile(HERE / f"{name}.c", flags=["-O2", "-D_GNU_SOURCE"])


def run(mpi, *command, ranks=2, sluice=True, limit="1GiB"):
    """Not mpi.run(), whose ranks yield when idle."""
    preload = f"LD_PRELOAD={mpi.build.libsluice if sluice else ''}"
    spinning = {"OMPI_MCA_mpi_yield_when_idle": "0", "MPIR_CVAR_POLLS_BEFORE_YIELD": "1000"}
    return execute(
        [*mpi.launcher, "-n", ranks, "env", preload, *command],
        env=mpi.environment | spinning | {"SLUICE_LIMIT": limit},
        timeout=900,
    )


def test_instructions(mpi, tmp_path):
    callgrind = ["valgrind", "--tool=callgrind", "--collect-atstart=no"]
    callgrind.append(f"--callgrind-out-file={tmp_path}/dump")
    run(mpi, *callgrind, program(mpi, "instructions"), ranks=1).check()
    counts = defaultdict(list)
    for dump in sorted(tmp_path.glob("dump.*"), key=lambda path: int(path.suffix[1:])):
        pattern = r"Client Request: (.+)\|(\d+)$(?s:.*)^totals: (\d+)"
        name, repeats, total = re.search(pattern, dump.read_text(), re.MULTILINE).groups()
        counts[tuple(name.split("|"))].append(int(total) / int(repeats))
    calls, _, conditions = (list(dict.fromkeys(names)) for names in zip(*counts, strict=True))

    def added(call, condition):
        return min(counts[call, "Sluice", condition]) - min(counts[call, "bare", condition])

    rows = {condition: [added(call, condition) for call in calls] for condition in conditions}
    table(mpi, "instructions added to a call", calls, rows)


def test_latency(mpi):
    command = [program(mpi, "latency"), "9"]
    runs = [(run(mpi, *command), run(mpi, *command, sluice=False)) for _ in range(21)]
    preloaded, plain = (Figures(*results) for results in zip(*runs, strict=True))
    rows = {
        work: [
            preloaded.slowdown(work) if work != "Init" else float("nan"),
            median(preloaded.times(work)) / median(plain.times(work)),
        ]
        for work in preloaded.works
    }
    table(mpi, "time / bare time", ["in one process", "against a job without Sluice"], rows)


def test_bandwidth(mpi, pytestconfig):
    figures = Figures(run(mpi, program(mpi, "bandwidth"), "5", pytestconfig.option.work))
    rows = {
        work: [
            1 / figures.slowdown(work),
            median(figures.times(work, "bare")),
            figures.memory(work),
            figures.memory(work, "bare"),
        ]
        for work in figures.works
        if work != "Allreduce loop"
    }
    table(mpi, "2 GiB", ["speed / bare", "bare s", "MiB added", "bare MiB added"], rows)
    if "Allreduce" in rows:
        loops = {
            int(kib): median_ratio(figures.times("Allreduce", "bare"), times)
            for (work, kib, unit), times in figures.values.items()
            if (work, unit) == ("Allreduce loop", "s")
        }
        rows = {f"{kib} KiB": [speed] for kib, speed in loops.items()}
        table(mpi, "a hand-written Allreduce loop", ["speed / bare"], rows)


def test_chunks(mpi):
    figures = Figures(run(mpi, program(mpi, "chunks"), "9", limit="32KiB"))
    rows = {work: [1 / figures.slowdown(work)] for work in figures.works[:2]}
    table(mpi, "256 MiB at a limit of 32 KiB", ["speed / a windowed loop's"], rows)
    rows = {
        work: [1000 * median(figures.times(work)), figures.memory(work)]
        for work in figures.works[2:]
    }
    table(mpi, "a Send at a limit of 32 KiB", ["ms", "MiB added"], rows)


@pytest.mark.parametrize("ranks", [8, 16, 32])
def test_ranks(mpi, ranks):
    result = mpi.run(program(mpi, "ranks"), ranks, limit="64KiB", transport=Transport(), timeout=600)
    figures = Figures(result)
    rows = {
        work: [
            *figures.values[work, "Sluice", "calls"],
            figures.memory(work),
            figures.memory(work, "bare"),
        ]
        for work in figures.works
    }
    table(mpi, f"the busiest of {ranks} ranks", ["calls", "MiB added", "bare MiB added"], rows)
