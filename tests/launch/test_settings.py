"""Settings on real jobs, and the preload where there is no MPI."""

import pytest
from harness import KIB, Transport, execute


@pytest.mark.parametrize(
    ("spelling", "limit"),
    [
        ("65536", 64 * KIB),
        ("64k", 64 * KIB),
        ("64kIB", 64 * KIB),
        ("0.0001 GB", 100_000),
        ("256", 256),
    ],
)
def test_the_limit_bounds_what_is_forwarded(mpi, exchange, spelling, limit):
    result = mpi.run([exchange, "300000"], limit=spelling, transport=Transport()).check()
    assert (result.largest, result.sluice_lines) == (limit, [])


@pytest.mark.parametrize(
    ("name", "value"),
    [("SLUICE_LIMIT", "64 parsecs"), ("SLUICE_LIMIT", "255"), ("SLUICE_LOG", "loud")],
)
def test_a_bad_value_stops_the_job(mpi, exchange, name, value):
    result = mpi.run(exchange, env={name: value})
    assert result.returncode != 0 and not result.timed_out, result
    assert "0 wrong" not in result.stdout
    complaint = " ".join(result.sluice_lines)
    assert f"{name}={value}" in complaint and f"for example {name}=" in complaint, result


def test_a_misspelt_name_is_corrected_once(mpi, exchange):
    result = mpi.run(exchange, env={"SLUICE_LIMT": "1k"}).check()
    [warning] = result.sluice_lines
    assert "SLUICE_LIMT" in warning and "SLUICE_LIMIT" in warning


@pytest.mark.parametrize("limits", [("1k", "4k"), ("4k", "1k")])
def test_ranks_agree_on_the_smallest_limit(mpi, exchange, limits):
    script = 'rank=${PMI_RANK-$OMPI_COMM_WORLD_RANK}; shift $rank; SLUICE_LIMIT=$1 exec "$0"'
    result = mpi.run(["sh", "-c", script, exchange, *limits], transport=Transport()).check()
    assert result.largest == KIB


def test_the_preload_is_inert_without_mpi(sluice, build):
    """Even with a bad setting it says nothing, starts no thread and loads no MPI or back end."""
    report = ["sh", "-c", "ls /proc/$$/task | wc -l; grep -o '[^/]*[.]so[.0-9]*$' /proc/$$/maps"]
    env = {"LD_PRELOAD": str(build.libsluice), "SLUICE_LIMIT": "bad", "SLUICE_LIMT": "1k"}
    bare, preloaded = execute(report).check(), execute(report, env=env).check()
    assert preloaded.stderr == ""
    added = set(preloaded.stdout.split()) - set(bare.stdout.split())
    assert added - {"libdl.so.2", "libpthread.so.0"} == {"libsluice.so"}
