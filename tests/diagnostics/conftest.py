from pathlib import Path

import pytest


@pytest.fixture
def run(mpi, request):
    """Runs a scenario of the program that the test's module names, on the ranks that it names.

    `only` maps a rank to a shell command that runs on that rank alone, before the program.
    """
    program = mpi.compile(Path(__file__).with_name(request.module.PROGRAM))

    def run(scenario, only=None, ranks=request.module.RANKS, **options):
        cases = "".join(f"{rank}) {command};; " for rank, command in (only or {}).items())
        script = f'case ${{PMI_RANK:-$OMPI_COMM_WORLD_RANK}} in {cases}esac; exec "$@"'
        options.setdefault("timeout", 60)
        options["env"] = getattr(request.module, "SETTINGS", {}) | options.get("env", {})
        return mpi.run(["sh", "-c", script, "sh", program, scenario], ranks, **options)

    return run


@pytest.fixture
def run_to_status(run, tmp_path):
    """Runs a scenario, and also returns the status that rank 0 left with, as a shell gives it.

    The launcher's status is a race: Hydra reports 1 for a rank whose socket it sees closed first,
    and mixes in the signals with which it kills the others.
    """

    def run_to_status(scenario, only=None, **options):
        record = tmp_path / "status"
        recorder = f'"$@"; status=$?; echo $status >{record}; exit $status'
        record.unlink(missing_ok=True)
        result = run(scenario, {0: recorder} | (only or {}), **options)
        return result, int(record.read_text())

    return run_to_status


_started = set()


@pytest.fixture
def first_mpi_only(request):
    """For a test that has to sit out a delay, and in which the MPI plays no part."""
    if request.function in _started:
        pytest.skip("this is the same on every MPI")
    _started.add(request.function)
