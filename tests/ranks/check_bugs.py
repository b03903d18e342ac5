"""Checks that each row of bugs.cpp still fails without Sluice, and whether it does with it.

It takes minutes for each MPI, so pytest collects it only by name. With -rP it shows each failure.
"""

import tempfile
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path

import pytest
from harness import KIB
from harness.build import output_of
from harness.steering import BUGS, steered
from test_ranks import (
    DYNAMIC,
    GROUPS,
    LIBFABRIC_GROUPS,
    OVER_LIBFABRIC,
    OVER_MESSAGES,
    SCALES,
    WIDE_SCALES,
    lacks,
    launch,
    through_romio,
)

SEEDS = 4
PATIENCE = [15, 30, 60, 120, 240]  # Seconds for each 20 rounds.


@dataclass(frozen=True)
class Job:
    """One of test_ranks.py's."""

    tests: str
    scales: list
    settings: dict = field(default_factory=dict)
    cases: list = field(default_factory=list)


def jobs(mpi):
    for group in GROUPS:
        yield Job(f"[{group}]", SCALES + [wide[1:] for wide in WIDE_SCALES if wide[0] == group])
    yield from (Job(name, [(3, 256)]) for name in DYNAMIC)
    if mpi.family == "openmpi":
        yield Job("[files]", [(3, 256)], through_romio(mpi))
    if (mpi.family, mpi.version[0]) == ("openmpi", 4):
        yield Job("[rma]", [(2, 32 * KIB)], OVER_MESSAGES)
    if mpi.name == "debian-openmpi":
        yield from (Job(f"[{name}]", [(2, 32 * KIB)], OVER_LIBFABRIC) for name in LIBFABRIC_GROUPS)


def attempt(mpi, job, scale, seconds, *, seed, rounds, dare=0, sluice=False):
    """Even seeds get a strict heap, without which an overrun or a use after free may go unseen."""
    settings, before = job.settings | {"RANKS_DARE": str(dare)}, []
    if seed % 2 == 0:
        settings |= {"MALLOC_CHECK_": "3", "MALLOC_PERTURB_": "165"}
        checker = Path(output_of("gcc", "-print-file-name=libc_malloc_debug.so").strip())
        before = [checker] if checker.exists() else []  # Up to glibc 2.33 it is built in.
    with tempfile.TemporaryDirectory() as folder:
        return launch(
            mpi,
            job.tests,
            *scale,
            seed=seed,
            rounds=rounds,
            sluice=sluice,
            ceiling=sluice,
            settings=settings,
            before=before,
            timeout=seconds * max(1, rounds / 20),
            cwd=Path(folder),
            cases=job.cases,
        )


def run(mpi, job, scale, **choices):
    """A job hangs, and is not just slow, if twice the time leaves it at the same step."""
    steps = None
    for seconds in PATIENCE:
        result = attempt(mpi, job, scale, seconds, **choices)
        if not result.timed_out or steps == result.stdout.count("\n"):
            break
        steps = result.stdout.count("\n")
    return result


@cache
def survey(mpi, seed, rounds):
    """Each job, and how it goes bare when it steers round every row."""
    possible = [job for job in jobs(mpi) if not lacks(mpi, job.tests, sluice=False)]
    return [(job, run(mpi, job, job.scales[0], seed=seed, rounds=rounds)) for job in possible]


def jobs_that_meet(mpi, bug, options):
    for job, result in survey(mpi, options.seed, options.rounds):
        if cases := [case for met, _, case in steered(result) if met == bug]:
            yield replace(job, cases=cases)


def ending(result):
    return replace(result, stdout="".join(result.stdout.splitlines(keepends=True)[-3:]))


def first_failure(mpi, bug, options, *, sluice):
    """A job that fails when it meets the row, and passes bare when it steers round."""
    seeds = range(options.seed, options.seed + SEEDS)
    for seed, job in product(seeds, jobs_that_meet(mpi, bug, options)):
        for scale in job.scales:
            choices = {"seed": seed, "rounds": options.rounds, "sluice": sluice}
            result = run(mpi, job, scale, dare=bug.line, **choices)
            if not result.ok and (sluice or run(mpi, job, scale, **choices).ok):
                return ending(result)
    return None


def test_no_row_is_missing(mpi, pytestconfig):
    for _, result in survey(mpi, pytestconfig.option.seed, pytestconfig.option.rounds):
        ending(result).check()


@pytest.mark.parametrize("bug", BUGS.values(), ids=lambda bug: f"line_{bug.line}")
def test_row(mpi, bug, pytestconfig):
    options = pytestconfig.option
    if not any(jobs_that_meet(mpi, bug, options)):
        pytest.skip("no test meets the row on this MPI")
    bare = first_failure(mpi, bug, options, sluice=False)
    served = first_failure(mpi, bug, options, sluice=True)
    print(f"'{bug.situation}' bare: {bare}\nUnder Sluice: {served}")
    if bare is None and served is not None:
        pytest.fail(f"'{bug.situation}' fails only under Sluice", pytrace=False)
    if bare is None:
        pytest.fail(f"'{bug.situation}' does not fail: narrow or delete the row", pytrace=False)
    if bug.is_cured != (served is None):
        cure = "remove kCured" if bug.is_cured else "mark the row kCured"
        verb = "fails" if bug.is_cured else "works"
        pytest.fail(f"'{bug.situation}' {verb} under Sluice: {cure}", pytrace=False)
