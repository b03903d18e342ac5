"""mpi4py, which loads libmpi late and privately, sees under Sluice just what it sees bare."""

import tempfile
from functools import cache
from pathlib import Path

import pytest
from harness import Transport
from harness.python import hook_environment, require_mpi4py

SCRIPT = Path(__file__).with_name("transcript.py")
PLAIN_ALGORITHMS = {"MPI4PY_RC_FAST_REDUCE": "no", "MPI4PY_RC_RECV_MPROBE": "no"}


def transcript(mpi, *arguments, prefix=(), **options):
    command = [*prefix, mpi.python, "-m", "mpi4py", SCRIPT, *arguments]
    with tempfile.TemporaryDirectory() as folder:
        result = mpi.run(command, 4, cwd=Path(folder), **options).check()
        assert result.sluice_lines == []
        return [Path(folder, f"rank-{rank}.txt").read_text().splitlines() for rank in range(4)]


@cache
def bare_transcript(mpi):
    return transcript(mpi, sluice=False)


def test_calls_are_split(mpi):
    require_mpi4py(mpi)
    with pytest.raises(AssertionError, match="transport: refused"):
        transcript(mpi, sluice=False, transport=Transport(1000))
    assert transcript(mpi, limit=1000, transport=Transport(1000)) == bare_transcript(mpi)


def test_the_hook_changes_no_result_on_its_paths_for_large_objects(mpi):
    require_mpi4py(mpi, 3)
    assert transcript(mpi, "1000", env=hook_environment(mpi)) == bare_transcript(mpi)


def test_the_hook_follows_mpi4pys_options(mpi):
    require_mpi4py(mpi, 3)
    bare = transcript(mpi, sluice=False, env=PLAIN_ALGORITHMS)
    assert bare != bare_transcript(mpi)
    assert transcript(mpi, "1000", env=hook_environment(mpi) | PLAIN_ALGORITHMS) == bare


def test_ranks_with_and_without_the_hook_understand_each_other(mpi):
    require_mpi4py(mpi, 3)
    on_odd_ranks = 'SLUICE_PYTHON_HOOK=$((${OMPI_COMM_WORLD_RANK-$PMI_RANK} % 2)) exec "$@"'
    mixed = transcript(mpi, prefix=["sh", "-c", on_odd_ranks, "sh"], env=hook_environment(mpi))
    assert mixed == bare_transcript(mpi)


def test_the_large_count_calls_read_their_arguments_as_mpi4py_does(mpi):
    require_mpi4py(mpi, 3)
    command = [mpi.python, "-m", "mpi4py", SCRIPT.with_name("upper_case.py")]
    result = mpi.run(command, 3, env=hook_environment(mpi)).check()
    assert "all 42 calls agree" in result.stdout and result.sluice_lines == [], result
