"""`sluice probe` on sound MPIs, and on layers that fail above a size."""

import re

import pytest
from harness import KIB, MIB, Transport, execute
from launching import HERE

OPERATIONS = ["send", "bcast", "allreduce", "alltoall", "put", "get", "accumulate"]


@pytest.fixture
def probe(sluice, mpi, exchange, tmp_path):
    def run(*options, layer=None, transport=None, ranks=2, prefix=(), env=None):
        env = mpi.environment | (env or {})
        preload = [layer] if layer else []
        if transport:
            env |= transport.environment(judge_room=False, report=tmp_path / "traffic")
            preload.append(mpi.transport_library)
        preload += [mpi.yield_library] if mpi.family in ("mpich", "mvapich") else []
        program = [f"--program={exchange}"] if mpi.standard_abi else []
        job = [*mpi.launcher, "-n", str(ranks), "env", f"LD_PRELOAD={':'.join(map(str, preload))}"]
        return execute([*prefix, sluice, "probe", *program, *options, *job], env=env, timeout=300)

    return run


def findings(result, memory="host"):
    """What the probe says of each operation, without Sluice and then under it."""
    parts = result.stdout.partition("Under Sluice")[::2]
    return [dict(re.findall(rf"^{memory} +(\w+) +(.*)$", part, re.MULTILINE)) for part in parts]


def test_a_sound_mpi_needs_no_setting(probe, mpi):
    result = probe("--max-size", "1M", ranks=3).check()
    assert str(mpi.library.resolve()) in result.stdout
    assert findings(result) == [dict.fromkeys(OPERATIONS, "passes up to 1MiB"), {}]
    assert "SLUICE_" not in result.stdout


def test_a_transport_that_hangs_above_64_mib(probe):
    hanging = Transport(64 * MIB, "hang")
    result = probe("--operations=send", "--timeout=3s", transport=hanging).check()
    assert findings(result) == [
        {"send": "hangs at 128MiB, passes up to 64MiB"},
        {"send": "passes up to 128MiB"},
    ]
    assert result.stdout.endswith("Use: export SLUICE_LIMIT=64MiB\n")


def test_a_transport_that_refuses_rma_and_the_saving_of_its_limit(probe, tmp_path):
    saved = tmp_path / "sluice.conf"
    saved.write_text("# mine\nSLUICE_LIMIT=1MiB\nSLUICE_CHECK=on\n")
    env = {"XDG_CONFIG_HOME": str(tmp_path)}
    result = probe("--operations=put", "--save", transport=Transport(40 * KIB), env=env).check()
    assert re.match("(returns an error|crashes) at 64KiB", findings(result)[0]["put"])
    assert result.stdout.endswith(f"Use: export SLUICE_LIMIT=32KiB\nSaved in {saved}\n")
    assert saved.read_text() == "# mine\nSLUICE_CHECK=on\nSLUICE_LIMIT=32KiB\n"


def test_corruption_and_crashes_are_told_apart(probe, mpi):
    faulty = mpi.compile(HERE / "faulty.c", flags=["-shared"])
    result = probe("--operations=send,bcast,get", "--max-size=64k", layer=faulty).check()
    assert findings(result)[0] == {
        "send": "corrupts data at 8KiB, passes up to 4KiB",
        "bcast": "crashes at 8KiB, passes up to 4KiB",
        "get": "passes up to 64KiB",
    }
    assert result.stdout.endswith("Use: export SLUICE_LIMIT=4KiB\n")


def test_it_stays_within_free_memory(probe, hosts, tmp_path):
    (tmp_path / "meminfo").write_text("MemTotal: 8000000 kB\nMemAvailable: 25000 kB\n")
    script = f'mount --bind {tmp_path}/meminfo /proc/meminfo && exec "$@"'
    prefix = [*hosts.near, "unshare", "--mount", "sh", "-c", script, "sh"]
    result = probe("--operations=send", prefix=prefix).check()
    assert findings(result)[0] == {"send": "passes up to 4MiB, as far as free memory allows"}


def test_one_rank_is_not_enough(probe):
    result = probe(ranks=1)
    assert result.returncode == 1 and "Ask for two" in result.stderr, result


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "no launcher"),
        (["--max-size=lots", "mpirun"], "--max-size=lots"),
        (["--timeout=0", "mpirun"], "--timeout=0"),
        (["--operations=sned", "mpirun"], "'sned' is not one of"),
        (["--program=/bin/sh", "mpirun"], "loads no MPI"),
        (["mpiexec.mpich", "-no-such-option"], "unrecognized argument no-such-option"),
    ],
)
def test_mistakes_are_named(sluice, arguments, complaint):
    result = execute([sluice, "probe", *arguments])
    assert result.returncode != 0 and complaint in result.stderr, result
