"""Sluice finds the network's ceiling. scripts/test-verbs does the same on a verbs device."""

import json
from pathlib import Path

import pytest
from harness import GIB, MIB, Transport, execute
from harness.build import REPOSITORY, output_of
from harness.mpi import over
from outcomes import assert_fails, assert_verified, lines_with

HERE = Path(__file__).parent
CEILING = MIB
PSM3_CEILING = 4 * GIB - 4096


def assert_too_long(result):
    """Open MPI's "bigger than supported by selected transport" does not always get out."""
    assert_fails(result, r"exit status 16\b")  # Its MPI_ERR_OTHER.


@pytest.fixture
def open_mpi_4(mpi):
    if (mpi.family, mpi.version[0]) != ("openmpi", 4):
        pytest.skip("only Open MPI 4 has osc/pt2pt, and Debian's libfabric")
    return mpi


@pytest.fixture
def lowered(open_mpi_4):
    """The preload and the environment of a job over TCP, whose provider states a low ceiling."""
    env = over("tcp;ofi_rxm") | {"OMPI_MCA_osc": "pt2pt", "CEILING": str(CEILING)}
    return open_mpi_4.build.compile(HERE / "lower_ceiling.c", flags=["-shared"]), env


@pytest.fixture
def run(mpi, lowered, tmp_path):
    library, settings = lowered

    def run(scenario, prefix=(), env=None, timeout=60, **options):
        command = [*prefix, mpi.compile(HERE / "ceiling.c"), scenario]
        env = settings | (env or {})
        return mpi.run(command, behind=[library], env=env, cwd=tmp_path, timeout=timeout, **options)

    return run


@pytest.mark.parametrize("scenario", ["send", "bcast", "allreduce", "alltoallv"])
def test_each_call_fails_bare(run, scenario):
    assert_too_long(run(scenario, sluice=False))


def test_a_put_hangs_bare(run):
    """osc/pt2pt drops the error, and waits for the data."""
    assert run("put", sluice=False, timeout=4).timed_out


def test_all_pass_with_no_setting_and_no_word(run):
    result = run("all")
    assert_verified(result, "all")
    assert result.sluice_lines == []


def test_the_log_and_the_report_name_the_provider(run, tmp_path):
    provider = "libfabric's provider tcp;ofi_rxm"
    origin = f"the ceiling of {provider}"
    result = run("send", env={"SLUICE_LOG": "on", "SLUICE_REPORT": "summary"})
    assert len(lines_with(result, f"limit is {CEILING} bytes, from {origin}")) == 1, result
    assert lines_with(result, f"the limit is from {origin}"), result
    run("send", env={"SLUICE_REPORT": "report.json"}).check()
    report = json.loads((tmp_path / "report.json").read_text())
    assert [report[key] for key in ("limit", "limit_from", "network")] == [
        CEILING,
        origin,
        provider,
    ]


def test_the_ranks_take_the_lowest_ceiling(run):
    script = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && CEILING=$((CEILING / 2)); exec "$@"'
    result = run("small", prefix=["sh", "-c", script, "sh"], env={"SLUICE_LOG": "on"}).check()
    assert lines_with(result, f"limit is {CEILING // 2} bytes", "another rank's network"), result


def test_a_limit_above_the_ceiling_wins_with_one_warning(run):
    result = run("send", limit="1GiB")
    assert_too_long(result)
    assert len(lines_with(result, "SLUICE_LIMIT is", f"carries at most {CEILING}")) == 1, result


def test_a_limit_below_the_ceiling_wins(run):
    result = run("send", limit=65536, env={"SLUICE_LOG": "on"})
    assert_verified(result, "send")
    assert lines_with(result, "65536 bytes, from SLUICE_LIMIT", f"carries {CEILING}"), result
    assert not lines_with(result, "at most"), result


def test_a_ceiling_adds_no_message_to_a_job_below_it(run):
    def calls(**options):
        return run("small", transport=Transport(), **options).check().calls

    assert calls() == calls(limit="1GiB") < calls(limit=CEILING)


def test_a_provider_that_the_mpi_opened_and_passed_over_does_not_count(run):
    env = {"OMPI_MCA_pml": "^ucx", "OMPI_MCA_pml_ob1_priority": "100"}
    env |= {"OMPI_MCA_btl": "self,vader", "SLUICE_LOG": "on", "FI_LOG_LEVEL": "info"}
    result = run("send", env=env)
    assert_verified(result, "send")
    assert "Opened fabric" in result.stderr and result.sluice_lines == [], result


def test_the_doctor_names_the_provider(open_mpi_4):
    mpi = open_mpi_4
    if mpi.build.sanitizer_flags:
        pytest.skip("the doctor does not preload the sanitizers")
    command = [mpi.build.wrapper, "doctor", "--launcher", mpi.launcher[0]]
    env = mpi.environment | over("tcp;ofi_rxm") | {"SLUICE_LIMIT": "4096"}
    line = "Network: the limit is 4096 bytes, from SLUICE_LIMIT; libfabric's provider tcp;ofi_rxm"
    assert line in execute(command, env=env).stdout


def test_only_open_mpi_asks_for_its_provider(mpi):
    if not mpi.suffix and not (mpi.prefix / "lib/libfabric.so.1").exists():
        pytest.skip("this MPI has no libfabric")
    if mpi.suffix == ".mpich":
        pytest.skip("Debian's MPICH is built for UCX alone")
    env = over("tcp;ofi_rxm" if mpi.family == "openmpi" else "tcp")
    if mpi.family == "intel":
        env["FI_PROVIDER_PATH"] = str(mpi.prefix / "lib")
    env |= {"SLUICE_LOG": "on", "CEILING": "1000"}
    result = mpi.run([mpi.compile(HERE / "ceiling.c"), "send"], env=env).check()
    named = lines_with(result, "from the default; libfabric's provider tcp", "no ceiling")
    assert bool(named) == (mpi.family == "openmpi"), result


@pytest.mark.big
def test_psm3(open_mpi_4, tmp_path):
    """Intel's build of it, among ranks that can reach nothing but each other."""
    mpi, alone = open_mpi_4, ["unshare", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if not (trial := execute([*alone, "true"])).ok:
        pytest.skip(f"no namespaces can be made ({trial.stderr.strip()})")
    script = f"source {REPOSITORY}/scripts/common.sh && conda_prefix impi_rt"
    prefix = Path(output_of("bash", "-c", script).strip())
    for name in ("libfabric.so.1", "libpsm3-fi.so"):
        (tmp_path / name).symlink_to(prefix / "lib" / name)
    env = (
        mpi.environment | over("psm3") | {"PSM3_DEVICES": "self,shm", "FI_PSM3_CONN_TIMEOUT": "60"}
    )
    env |= {"LD_LIBRARY_PATH": str(tmp_path), "FI_PROVIDER_PATH": str(tmp_path)}
    env |= {"CEILING": str(PSM3_CEILING), "SLUICE_LOG": "on"}

    def run(*preload):
        rank = ["env", f"LD_PRELOAD={':'.join(map(str, preload))}", mpi.compile(HERE / "ceiling.c")]
        return execute([*alone, *mpi.launcher, "-n", "2", *rank, "send"], env=env)

    assert_too_long(run())
    result = run(*mpi.build.sanitizer_runtime, mpi.build.libsluice)
    assert_verified(result, "send")
    assert lines_with(result, f"libfabric's provider psm3 carries {PSM3_CEILING}"), result
