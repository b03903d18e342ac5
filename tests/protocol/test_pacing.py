"""SLUICE_PACE keeps a rank from running far ahead of its receiver, and is off by default."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent
PACED = {"SLUICE_PACE": "20"}


@pytest.mark.parametrize("scenario", ["sends", "isends", "broadcasts"])
@pytest.mark.parametrize(("env", "outcome"), [({}, "ran ahead"), (PACED, "held back")])
def test_a_sender_is_held_back_only_when_paced(mpi, tmp_path, scenario, env, outcome):
    program = [mpi.compile(HERE / "floods.c"), scenario]
    assert outcome in mpi.run(program, env=env, cwd=tmp_path).check().stdout


@pytest.mark.parametrize(("env", "flushes"), [({}, 0), (PACED, 2 * 200 // 20)])
def test_only_puts_under_a_lock_are_flushed(mpi, env, flushes):
    program = [mpi.compile(HERE / "floods.c"), "puts_in_both_kinds_of_epoch"]
    behind = [mpi.compile(HERE / "flushes.c", flags=["-shared"])]
    assert mpi.run(program, env=env, behind=behind).check().stdout.count("!") == flushes
