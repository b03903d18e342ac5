"""Prints the tables of docs/performance.md. No test run collects these: scripts/bench runs them."""

import os
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median, quantiles

import cluster
import pytest
from harness import KIB, MIB, execute
from harness.networks import settings_for
from plot import Curve, draw, draw_hosts, draw_ratios

HERE = Path(__file__).parent
LOOP = "Allreduce loop"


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

    def speed(self, work, side="Sluice", rival=None):
        """The median turn by turn, so that a slow spell of the machine's weighs on both sides."""
        turns = zip(self.times(rival or work, "bare"), self.times(work, side), strict=True)
        return median(bare / own for bare, own in turns)


def table(mpi, title, columns, rows):
    print(f"\n\n{mpi.name}: {title}\n\n| | {' | '.join(columns)} |")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.2f}' for value in values)} |")


def program(mpi, name):
    return mpi.compile(HERE / f"{name}.c", flags=["-O2", "-D_GNU_SOURCE"])


def run(mpi, *command, ranks=2, sluice=True, also="", **settings):
    """Not mpi.run(), whose ranks yield when idle."""
    preload = f"LD_PRELOAD={mpi.build.libsluice if sluice else ''} {also}"
    spinning = {"OMPI_MCA_mpi_yield_when_idle": "0", "MPIR_CVAR_POLLS_BEFORE_YIELD": "1000"}
    return execute(
        [*mpi.launcher, "--bind-to", "core", "-n", ranks, "env", preload, *command],
        env=mpi.environment | spinning | settings,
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
    """The thread level is fixed for a job, so its cost shows only from job to job."""
    jobs = {"Sluice": {}, "bare": {"sluice": False}}
    if mpi.family != "openmpi":
        multiple = {"MPIR_CVAR_DEFAULT_THREAD_LEVEL": "MPI_THREAD_MULTIPLE"}
        jobs["bare, THREAD_MULTIPLE"] = jobs["bare"] | multiple
        jobs["Sluice, no thread"] = {"SLUICE_PROGRESS_THREAD": "off"}
    results = defaultdict(list)
    for _ in range(25):
        for name, options in jobs.items():
            results[name].append(run(mpi, program(mpi, "latency"), "7", **options))
    figures = {name: Figures(*runs) for name, runs in results.items()}

    def low_time(job, work):
        """A virtual machine's cores are at times far apart, which triples all latencies."""
        return quantiles(figures[job].times(work), n=5)[0]

    works = figures["Sluice"].works
    rows = {work: [1 / figures["Sluice"].speed(work)] for work in works if work != "Init"}
    table(mpi, "time / bare time, in one job", ["Sluice"], rows)
    rows = {work: [low_time(job, work) / low_time("bare", work) for job in jobs] for work in works}
    table(mpi, "time / bare time, from job to job", jobs, rows)


@pytest.fixture(scope="session")
def curves(build):
    curves = {}
    yield curves
    if curves:
        draw(curves, build.folder / "allreduce.svg")


def test_bandwidth(mpi, curves, pytestconfig):
    figures = Figures(run(mpi, program(mpi, "bandwidth"), "8", pytestconfig.option.work))
    rows = {
        work: [
            figures.speed(work),
            median(figures.times(work, "bare")),
            figures.memory(work),
            figures.memory(work, "bare"),
        ]
        for work in figures.works
        if work != LOOP
    }
    table(mpi, "2 GiB", ["speed / bare", "bare s", "MiB added", "bare MiB added"], rows)
    if "Allreduce" in rows:
        sizes = [int(side) for work, side, unit in figures.values if (work, unit) == (LOOP, "s")]
        loops = {kib: figures.speed(LOOP, str(kib), "Allreduce") for kib in sizes}
        curves[mpi.name] = Curve(loops, figures.speed("Allreduce"))
        rows = {f"{kib} KiB": [speed] for kib, speed in loops.items()}
        table(mpi, "a hand-written Allreduce loop", ["speed / bare"], rows)


def test_files(mpi, tmp_path):
    command = [program(mpi, "files"), "101", tmp_path / "records"]
    runs = [Figures(run(mpi, *command)), Figures(run(mpi, *command, SLUICE_LIMIT="32KiB"))]
    rows = {work: [1 / figures.speed(work) for figures in runs] for work in runs[0].works}
    table(mpi, "8 bytes to a file, time / bare time", ["default limit", "32 KiB"], rows)


def test_chunks(mpi):
    figures = Figures(run(mpi, program(mpi, "chunks"), "15", SLUICE_LIMIT="32KiB"))
    rows = {work: [figures.speed(work)] for work in figures.works[:2]}
    table(mpi, "256 MiB at a limit of 32 KiB", ["speed / a windowed loop's"], rows)
    rows = {
        work: [1000 * median(figures.times(work)), figures.memory(work)]
        for work in figures.works[2:]
    }
    table(mpi, "a Send at a limit of 32 KiB", ["ms", "MiB added"], rows)


def split(mpi, piece, *works, turns=21, **settings):
    """For each work, Sluice's time over the rival's, and its own in seconds."""
    figures = Figures(run(mpi, program(mpi, "split"), turns, piece, *works, **settings))
    return [
        (
            1 / figures.speed(work),
            median(figures.times(work)) / figures.values[work, "both", "repeats"][0],
        )
        for work in works
    ]


@pytest.mark.parametrize("network", ["memory", "tcp"])
def test_split_messages(mpi, build, network):
    on_host = {"also": build.target("tests/gpu/driver/libcuda.so.1"), "SLUICE_GPU_LIMIT": "32KiB"}
    cases = {
        "64 KiB round trip": (32 * KIB, "round_trip:65536", {"SLUICE_LIMIT": "32KiB"}),
        "Halo of 26 x 64 KiB": (32 * KIB, "halo:65536:26", {"SLUICE_LIMIT": "32KiB"}),
        "Halo of 10,000 x 8 KiB": (4 * KIB, "halo:8192:10000", {"SLUICE_LIMIT": "4KiB"}),
        "32 x 8 MiB at once": (0, "stream:8388608:32", {"SLUICE_LIMIT": "32KiB"}),
        "8 bytes into 64 KiB": (0, "roomy:65536", {"SLUICE_LIMIT": "32KiB"}),
        "GPU limit, host halo": (0, "halo:65536:26", on_host),
        "GPU limit, host Alltoall": (0, "alltoall:16384", on_host),
        "GPU limit, host Neighbor_alltoall": (0, "neighbor:16384", on_host),
    }
    rows = {}
    for name, (piece, work, settings) in cases.items():
        [(ratio, seconds)] = split(mpi, piece, work, **settings, **settings_for(mpi, network))
        rows[name] = [ratio, seconds * 1e6]
    table(mpi, f"over {network}", ["time / cut by hand, or bare", "microseconds"], rows)


def test_growth(mpi):
    # With more, the program cut by hand takes minutes, or runs out of MPICH's requests.
    fewest = dict.fromkeys(["stream", "identical", "one_by_one", "flood"], 100)
    if mpi.family != "openmpi":
        fewest |= {"stream": 1000, "identical": 500}
    rows = {}
    for name, count in fewest.items():
        sizes = [count, 10 * count, 100 * count]
        works = [f"{name}:2048:{size}" for size in sizes]
        results = split(mpi, KIB, *works, turns=3, SLUICE_LIMIT="1KiB")
        rows[f"{name}, {count}"] = [
            value for ratio, seconds in results for value in (1e3 * seconds, 1e3 * seconds / ratio)
        ]
    columns = [f"{side} ms, x{10**step}" for step in range(3) for side in ("Sluice", "by hand")]
    table(mpi, "pending messages of 2 KiB at a limit of 1 KiB", columns, rows)


@pytest.fixture(scope="session")
def ratios(build):
    ratios = {}
    yield ratios
    if ratios:
        draw_ratios(ratios, build.folder / "split.svg")


def test_sizes(mpi, ratios):
    sizes = [8 << 2 * step for step in range(15)]
    sizes = sorted({*sizes, 33 * KIB, 64 * KIB})
    works = [f"round_trip:{size}" for size in sizes]
    results = split(mpi, 32 * KIB, *works, turns=9, SLUICE_LIMIT="32KiB")
    ratios[mpi.name] = {size: ratio for size, (ratio, _) in zip(sizes, results, strict=True)}
    rows = {f"{size} B": [ratio] for size, ratio in ratios[mpi.name].items()}
    table(mpi, "a round trip at a limit of 32 KiB", ["time / cut by hand"], rows)


@pytest.fixture(scope="session")
def by_hosts(build):
    by_hosts = defaultdict(dict)
    yield by_hosts
    if by_hosts:
        draw_hosts(by_hosts, build.folder / "hosts.svg")


MEGABITS = 200


def on_cluster(mpi, hosts, names, *, size, limit, turns):
    if (mpi.family, mpi.version[0]) != ("openmpi", 4) or os.geteuid() != 0:
        pytest.skip("the cluster needs root, and Open MPI 4's launcher")
    job = ["env", f"LD_PRELOAD={mpi.build.libsluice}", f"SLUICE_LIMIT={limit}"]
    job += [program(mpi, "collectives"), turns, size, *names]
    command = cluster.command_for(hosts, MEGABITS, mpi.tool("mpiexec"), *job)
    return Figures(execute(command, timeout=3600))


@pytest.mark.parametrize("hosts", [8, 13, 32])
def test_cluster(mpi, by_hosts, hosts, pytestconfig):
    calls = ["Bcast", "Reduce", "Allreduce", "Scan", "Exscan", "Reduce_scatter_block"]
    calls += ["Gather", "Scatter", "Allgather", "Alltoall"]
    names = [name for call in calls for name in (call, f"I{call.lower()}", f"{call}_init")]
    names = [name for name in names if fnmatchcase(name, pytestconfig.option.work)]
    size = 16 * MIB
    figures = on_cluster(mpi, hosts, names, size=size, limit=size // 2, turns=1)
    one_way = size * 8 / (MEGABITS * 1e6)
    rows = {}
    for name in names:
        own, bare = (min(figures.times(name, side)) for side in ("Sluice", "bare"))
        rows[name] = [own / bare, own / one_way, figures.memory(name)]
        by_hosts[name][hosts] = own / bare
    table(mpi, f"{hosts} hosts", ["time / bare", "time / (n / bandwidth)", "MiB added"], rows)


@pytest.mark.parametrize("piece", [128, 8 * KIB])
def test_short_pieces(mpi, piece):
    hosts = 32
    names = ["Gather", "Scatter", "Allgather", "Alltoall"]
    figures = on_cluster(mpi, hosts, names, size=hosts * piece, limit=hosts * piece, turns=41)
    rows = {name: [1 / figures.speed(name), 1e3 * median(figures.times(name))] for name in names}
    table(mpi, f"pieces of {piece} bytes on {hosts} hosts", ["time / bare", "ms"], rows)


def test_pacing(mpi):
    """The period is fixed for a job, and the bare side of each job goes round it."""
    rows = {}
    for network in ("memory", "tcp"):
        settings = settings_for(mpi, network)
        [(off, _)], [(on, _)] = (
            split(mpi, 0, "one_way:8:5000", **settings, SLUICE_PACE=pace) for pace in ("off", "on")
        )
        rows[network] = [off, on, on / off]
    table(mpi, "sends of 8 bytes, time / bare time", ["unpaced", "paced", "paced / unpaced"], rows)
