"""Ints that wrapped elsewhere than in the count of a message."""

from pathlib import Path

import pytest
from harness import INVALID_COUNT, SEGFAULT
from outcomes import assert_fails, assert_repaired, assert_verified, lines_with

UNWRAP = {"SLUICE_UNWRAP": "all"}
REJECTED = (
    rf"{INVALID_COUNT}|{SEGFAULT}|(?i:invalid|negative|MPI_ERR_(ARG|SIZE|DISP|BUFFER|TRUNCATE))"
    r"|exit status (12|14|51|52)\b"  # MPICH's numbers for those classes.
    r"|exit status (13|15|26|49)\b"  # Open MPI's.
)
MEANT = str(2**31 + 12344)

# Ranks, and the words that explain the first wrapped call.
SCENARIOS = {
    "constructors": (1, "MPI_Type_contiguous: negative count"),
    "alloc-mem": (1, "MPI_Alloc_mem: negative size"),
    "win-allocate": (2, "MPI_Win_allocate: negative size"),
    "win-create": (2, "MPI_Win_create: negative size"),
    "win-attach": (2, "MPI_Win_attach: negative size"),
    "buffer-attach": (1, "MPI_Buffer_attach: negative size"),
    "target-displacement": (2, "MPI_Put: negative target displacement"),
    "pack": (1, "MPI_Pack: negative size"),
    "pack-external": (1, "MPI_Pack_external: negative size"),
}


@pytest.fixture
def run(mpi, tmp_path):
    program = mpi.compile(Path(__file__).with_name("wrapped_sizes.c"))

    def run(scenario, ranks=None, **options):
        ranks = ranks or SCENARIOS[scenario][0]
        return mpi.run([program, scenario], ranks, cwd=tmp_path, timeout=30, **options)

    return run


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_it_is_explained_and_read_as_unsigned_on_request(run, scenario):
    explained = run(scenario)
    assert len(lines_with(explained, SCENARIOS[scenario][1], MEANT, "UNWRAP=all")) == 1, explained
    if scenario != "win-attach":  # Which some MPIs take without a look.
        assert_fails(run(scenario, sluice=False), REJECTED)
        assert_fails(explained.without_sluice, REJECTED)
    assert_repaired(run(scenario, env=UNWRAP), scenario)


@pytest.mark.parametrize(
    ("scenario", "ranks"),
    [
        ("bcast-of-type", 2),
        ("win-create", 2),
        ("win-attach", 2),
        ("buffer-attach", 1),
        ("target-displacement", 2),
        ("pack", 1),
    ],
)
def test_it_is_refused_if_the_memory_is_short(run, scenario, ranks):
    result = run(scenario, ranks, env=UNWRAP | {"SHORT": "1"})
    assert_fails(result, "wrapped .* too small")


@pytest.mark.big
@pytest.mark.variant
def test_a_type_with_a_wrapped_count_moves_its_data(run):
    assert_repaired(run("bcast-of-type", 2, env=UNWRAP), "bcast-of-type")


def test_a_check_repairs_nothing(run):
    result = run("target-displacement", env=UNWRAP | {"SLUICE_CHECK": "on"})
    assert_fails(result, f"would repair it to {MEANT}")


def test_a_negative_file_offset_is_only_explained(run):
    result = run("file-offsets", 1, env=UNWRAP)
    assert result.stdout == run("file-offsets", 1, sluice=False).stdout
    calls = [line.split(": ")[2] for line in lines_with(result, "negative offset", MEANT)]
    assert calls == ["MPI_File_seek", "MPI_File_read_at", "MPI_File_set_size"], result


def test_a_count_that_overflows_is_mentioned_once(run):
    result = run("count-overflows", 2)
    assert_verified(result, "count-overflows")
    calls = [line.split(": ")[2] for line in lines_with(result, MEANT, "MPI_UNDEFINED")]
    assert sorted(calls) == ["MPI_Get_count", "MPI_Get_elements"], result


def test_an_undefined_count_is_never_unwrapped(run):
    result = run("probe-and-receive", 2, env=UNWRAP)
    assert_fails(result, INVALID_COUNT)
    assert lines_with(result, "MPI_Get_count", MEANT), result
    assert lines_with(result, "MPI_Recv", "That is MPI_UNDEFINED"), result
