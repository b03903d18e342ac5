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
        return mpi.run(["sh", "-c", script, "sh", program, scenario], ranks, **options)

    return run


_started = set()


@pytest.fixture
def first_mpi_only(request):
    """For a test that has to sit out a delay, and in which the MPI plays no part."""
    if request.function in _started:
        pytest.skip("this is the same on every MPI")
    _started.add(request.function)
