"""The report's forecast: which int of which call site overflows first in a larger run."""

import json
import re

import pytest

PROGRAM, RANKS = "growth.cpp", 3


@pytest.fixture
def forecast(run, tmp_path):
    def forecast(scenario, **options):
        run(scenario, env={"SLUICE_REPORT": "report.json"}, cwd=tmp_path, **options).check()
        rows = json.loads((tmp_path / "report.json").read_text())["forecast"]
        keys = ("call", "quantity", "value", "headroom")
        return [(row["site"].partition("(")[0], *(row[key] for key in keys)) for row in rows]

    return forecast


@pytest.mark.parametrize("limit", ["1g", "64k"])
def test_each_site_has_its_nearest_int_and_the_mpis_own_calls_have_none(forecast, limit):
    assert forecast("growing", limit=limit) == [
        ("write_file", "MPI_File_seek", "file_offset", 1_000_000_000, 2.1),
        ("make_type", "MPI_Type_create_indexed_block", "displacement", 200_000_000, 10),
        ("gather", "MPI_Gatherv", "displacement", 24_000_000, 89),
        ("write_file", "MPI_File_write_at_all", "file_offset", 10_000_000, 214),
        ("put", "MPI_Win_create", "window_size", 4_000_000, 536),
        ("put", "MPI_Put", "displacement", 3_000_000, 715),
        ("broadcast", "MPI_Bcast", "count", 1_000_000, 2147),
        ("gather", "MPI_Gather", "count", 2, 2**30),
    ]


def test_the_table_names_the_line(run, tmp_path):
    said = run("growing", env={"SLUICE_REPORT": "summary"}, cwd=tmp_path).check().stderr
    line = r"MPI_Gatherv at gather\(int\) \(\S*growth.cpp:\d+\): displacements overflow at 89\u00d7"
    assert re.search(line, said), said


def test_addresses_and_offsets_that_have_64_bits_are_no_threat(forecast):
    assert [row[1:4] for row in forecast("safe")] == [
        ("MPI_Win_attach", "window_size", 4096),
        ("MPI_Put", "count", 8),
    ]
