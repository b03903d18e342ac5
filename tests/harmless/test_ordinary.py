"""Programs that split nothing run as they do bare, at the default settings."""

import re
from pathlib import Path

import pytest
from harness import Transport

HERE = Path(__file__).parent


@pytest.fixture
def both(mpi, tmp_path):
    program = mpi.compile(HERE / "ordinary.c")

    def both(scenario, ranks=3):
        # A host with a GPU adds one reduction to the making of a window.
        env = {"LD_LIBRARY_PATH": "", "OMPI_MCA_btl_tcp_if_include": "lo"}
        options = {"transport": Transport(), "cwd": tmp_path, "env": env}
        return [
            mpi.run([program, scenario], ranks, sluice=sluice, **options).check()
            for sluice in (False, True)
        ]

    return both


@pytest.mark.parametrize(
    "scenario",
    ["stencil", "task_farm", "overlap", "constructors", "windows_and_files", "own_faults"],
)
def test_results_output_calls_and_callbacks_are_the_same(mpi, both, scenario):
    bare, under_sluice = both(scenario)
    assert bare.stdout.count("0 elsewhere, helper thread 0") == 3
    assert sorted(under_sluice.stdout.splitlines()) == sorted(bare.stdout.splitlines())
    pid = re.compile(r":\d+\]")  # In Open MPI's own warnings.
    assert pid.sub("", under_sluice.stderr) == pid.sub("", bare.stderr)
    added = {
        name: calls.count - (bare.traffic[name].count if name in bare.traffic else 0)
        for name, calls in under_sluice.traffic.items()
    }
    expected = {"MPI_Allreduce": 3}  # The agreement in Init.
    if (mpi.family, scenario) == ("openmpi", "windows_and_files"):
        # At each end of the two edges of the file's tree, for a notice that never comes.
        expected["MPI_Irecv"] = 4
    assert {name: count for name, count in added.items() if count} == expected


def test_a_rank_that_waits_in_finalize_sleeps(both):
    """It waits for two seconds. Spinning would take most of those, whatever else is running."""
    bare, under_sluice = (
        sum(map(float, re.findall(r"used (\S+) s of CPU", result.stdout)))
        for result in both("early_finish", 2)
    )
    assert 0 < under_sluice < bare + 0.3
