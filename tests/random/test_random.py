"""Random point-to-point programs. A seed gives the job's shape and all of its episodes."""

import itertools
import re
import time

import pytest
from bare_faults import left_out
from harness import KIB, Transport
from harness.networks import NETWORKS, SHORT_RECEIVES, settings_for

# Lengths that share no factor, so that successive seeds go through all their combinations.
LIMITS = [256, 4 * KIB, 3001, 256, 32 * KIB, 1000, 4 * KIB]
RANKS = [2, 3, 4, 3, 2]
THREADS = [1, 1, 3]
CALLBACKS = [0, 1]


def play(mpi, network, seed, episodes, *, sluice=True):
    limit, ranks, threads, callbacks = (
        choices[seed % len(choices)] for choices in (LIMITS, RANKS, THREADS, CALLBACKS)
    )
    without = left_out(mpi, network, threads)
    if seed // 2 % 2:  # These jobs do not start with a truncation.
        without.append("unattended-truncation")
    words = [f"seed={seed}", f"episodes={episodes}", f"limit={limit}", f"threads={threads}"]
    words += [f"callbacks={callbacks}", *(f"without={feature}" for feature in without)]
    # An odd seed leaves the MPI's own settings alone if the limit keeps them from doing harm.
    settings = {} if sluice and limit < 4000 and seed % 2 else SHORT_RECEIVES
    result = mpi.run(
        [mpi.link("tests/random/librandom-{abi}.a"), *words],
        ranks,
        sluice=sluice,
        limit=limit,
        env=settings | settings_for(mpi, network),
        transport=Transport(limit) if sluice else None,
        timeout=120 + 5 * episodes,
    )
    if not result.ok or result.stdout != "finished\n" or result.sluice_lines:
        which = {".mpich": "debian-mpich", ".openmpi": "debian-openmpi"}.get(mpi.suffix, mpi.prefix)
        replay = f"scripts/soak --seed {seed} --episodes {episodes} --minutes 0 --network {network}"
        replay += f" {which}" if sluice else f" --bare {which}"
        if found := re.search(r"in episode (\d+)", result.stderr):
            replay += f"\nFor one episode, end the job's line with: first={found[1]} episodes=1"
        pytest.fail(f"{result}\nTo replay: {replay}", pytrace=False)


@pytest.mark.parametrize("number", range(4))
def test_a_few_seeds(mpi, pytestconfig, number):
    play(mpi, "memory", pytestconfig.option.seed + number, pytestconfig.option.rounds)


def test_one_seed_over_tcp(mpi, pytestconfig):
    play(mpi, "tcp", pytestconfig.option.seed + 6, pytestconfig.option.rounds // 2)


def test_the_programs_pass_bare(mpi, pytestconfig):
    play(mpi, "memory", pytestconfig.option.seed + 1, pytestconfig.option.rounds, sluice=False)


@pytest.mark.soak
@pytest.mark.parametrize("way", ["split", "bare"])
@pytest.mark.parametrize("network", NETWORKS)
def test_soak(mpi, pytestconfig, network, way):
    options = pytestconfig.option
    end = time.monotonic() + 60 * options.soak
    for seed in itertools.count(options.seed):
        play(mpi, network, seed, options.rounds, sluice=way == "split")
        if time.monotonic() > end:
            break
    print(f"{mpi.name}, {network}, {way}: seeds {options.seed} to {seed} passed")
