"""What the tests of loading share: the programs in loading/, and what a served job looks like."""

from pathlib import Path

import pytest
from harness import execute

SOURCES = Path(__file__).parent / "loading"
LIMIT = 1000
RECEIVED = "received 10000 bytes"
SPLIT = "MPI_Send: split 10000 bytes"


def program(build, *sources, flags=()):
    """Built with no MPI."""
    return build.compile(*(SOURCES / source for source in sources), flags=flags)


def library(build, *sources, flags=()):
    return program(build, *sources, flags=["-shared", *flags])


def exchange(mpi, *flags):
    return mpi.compile(SOURCES / "exchange.c", flags=["-shared", *flags])


def whole_job(number, route="linked"):
    """The steps of host.c in which that library makes every call."""
    return [f"{number}:{function}:{route}" for function in ("start", "give", "take", "finish")]


def require_loader(build, steps):
    if build.sanitizer_runtime and any(
        str(step).startswith(("deep", "namespace")) for step in steps
    ):
        pytest.skip("AddressSanitizer does not allow this way of loading")


def run_job(mpi, command, **options):
    require_loader(mpi.build, command)
    env = {"SLUICE_LOG": "on", **options.pop("env", {})}
    return mpi.run(command, limit=LIMIT, env=env, timeout=60, **options)


def run_serial(build, command, preload):
    require_loader(build, command)
    command = build.command(command, [*build.sanitizer_runtime, *preload])
    return execute(command, env={"ASAN_OPTIONS": "detect_leaks=0"}).check()


def assert_served(result, messages=1):
    """Each message was split once, and arrived whole."""
    assert result.check().stdout.count(RECEIVED) == messages, result
    assert result.stderr.count(SPLIT) == messages, result
