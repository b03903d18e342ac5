"""`sluice` adds to the environment, and leaves everything else to the command."""

import os
import signal
import subprocess

import pytest
from harness import KIB, Transport, execute
from harness.transport import read_traffic
from launching import HERE, UNATTACHED, assert_split, variables

AWKWARD = ["", " a  b ", "it's", '"q"', "$HOME", "*", "\\n", "a\nb\n", "--limit", "-n", "é"]


def environment(sluice, *options, **env):
    return variables(execute([sluice, *options, "env"], env=env).check().stdout)


def test_arguments_arrive_untouched(sluice):
    result = execute([sluice, "printf", "<%s>", *AWKWARD]).check()
    assert result.stdout == "".join(f"<{word}>" for word in AWKWARD)


def test_a_program_keeps_arguments_that_look_like_the_launchers(sluice, mpi, tmp_path):
    script = tmp_path / "arguments"
    script.write_text('#!/bin/sh\nprintf "<%s>" "$@"\n')
    script.chmod(0o755)
    words = [*AWKWARD[1:], "-x", "LD_PRELOAD=a", "-genv", "PYTHONPATH", "b", "--export=NONE"]
    command = [*mpi.launcher, "-n", "1", script, *words]
    bare, wrapped = (execute(c, env=mpi.environment).check() for c in (command, [sluice, *command]))
    assert "<LD_PRELOAD=a>" in bare.stdout
    assert wrapped.stdout == bare.stdout


@pytest.mark.parametrize("outside", [True, False], ids=["sluice-mpirun", "mpirun-sluice"])
def test_input_and_exit_status_pass(sluice, mpi, outside):
    launcher = [*mpi.launcher, "-n", "1"]
    command = [sluice, *launcher] if outside else [*launcher, sluice]
    script = 'read -r line; echo "$line"; exit 42'
    result = execute([*command, "sh", "-c", script], env=mpi.environment, stdin="some input\n")
    assert result.stdout.startswith("some input\n"), result
    assert result.returncode == 42


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1", "SIGKILL"])
def test_the_command_takes_over_the_process(sluice, name):
    number = signal.Signals[name]
    with subprocess.Popen(
        [sluice, "sh", "-c", "echo $$; exec sleep 60"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert int(process.stdout.readline()) == process.pid
        process.send_signal(number)
    assert process.returncode == -number


def test_the_command_inherits_no_child_descriptor_or_signal_action(sluice):
    report = ["sh", "-c", "ls /proc/$$/fd; grep -E 'Sig(Ign|Blk)' /proc/self/status"]
    assert execute([sluice, *report]).check().stdout == execute(report).stdout
    reaper = execute([sluice, "/usr/bin/python3", "-c", "import os; os.wait()"], timeout=30)
    assert "ChildProcessError" in reaper.stderr


def test_other_variables_are_left_alone(sluice):
    own = dict.fromkeys(["name", "value", "library", "self", "launcher", "quoted"], "mine")
    bare = variables(execute(["sh", "-c", "env"], env=own).stdout)
    changed = dict(environment(sluice, **own).items() - bare.items())
    del changed["HARNESS_JOB"], changed["XDG_CONFIG_HOME"]  # The harness gives each its own.
    assert set(changed) - {"_SLUICE_UNATTACHED", "_SLUICE_RECORDS"} == {
        "LD_PRELOAD",
        "PYTHONPATH",
        "ASAN_OPTIONS",
    }


def test_preload_order(sluice, build, mpi):
    ours = str(build.libsluice)
    profiler = str(mpi.compile(HERE / "profiler.c", flags=["-shared"]))
    layer = mpi.transport_library
    for given, expected in {
        "": ours,
        profiler: f"{profiler}:{ours}",
        f"{profiler} {layer}::libm.so.6": f"{profiler}:{ours}:{layer}:libm.so.6",
        layer.name: f"{ours}:{layer.name}",
        f"{ours} {profiler}": f"{ours} {profiler}",
    }.items():
        found = environment(sluice, LD_PRELOAD=given, LD_LIBRARY_PATH=str(layer.parent))
        assert found["LD_PRELOAD"] == expected


def test_a_profiler_sees_the_call_and_a_layer_the_chunks(sluice, mpi, exchange, tmp_path):
    profiler = mpi.compile(HERE / "profiler.c", flags=["-shared"])
    report = tmp_path / "traffic"
    env = mpi.environment | Transport(KIB).environment(judge_room=True, report=report)
    preload = f"LD_PRELOAD={profiler}:{mpi.transport_library}"
    command = [*mpi.launcher, "-n", "2", "env", preload, sluice, "--limit=1k", "--log", exchange]
    result = execute(command, env=env)
    assert_split(result)
    assert result.stdout.count("profiler saw") == result.stdout.count("profiler saw 10000") == 1
    assert max(calls.largest for calls in read_traffic(report).values()) == KIB


@pytest.mark.parametrize("preloaded", [False, True], ids=["linked", "preloaded"])
def test_a_program_built_with_asan_starts(sluice, tmp_path, preloaded):
    program = tmp_path / "program"
    compiler = ["gcc", "-fsanitize=address", "-xc", "-", "-o", program]
    execute(compiler, stdin="int main(void) { return 7; }").check()
    runtime = execute(["gcc", "-print-file-name=libasan.so"]).stdout.strip()
    result = execute([sluice, program], env={"LD_PRELOAD": runtime if preloaded else ""})
    assert (result.returncode, result.stderr) == (7, "")


def test_the_python_hook_goes_first_once_unless_it_is_off(sluice, build):
    hook = build.folder / "python"
    assert environment(sluice, PYTHONPATH="")["PYTHONPATH"] == str(hook)
    assert environment(sluice, sluice, PYTHONPATH="/mine")["PYTHONPATH"] == f"{hook}:/mine"
    assert environment(sluice, "--no-python-hook", PYTHONPATH="/mine")["PYTHONPATH"] == "/mine"
    assert (
        environment(sluice, PYTHONPATH="/mine", SLUICE_PYTHON_HOOK="OFF")["PYTHONPATH"] == "/mine"
    )


@pytest.mark.parametrize("form", ["sluice mpirun", "mpirun sluice", "sluice mpirun sluice"])
def test_each_form_splits_and_leaves_no_file(sluice, mpi, exchange, form, tmp_path):
    words = {"sluice": [sluice, "--limit", "1k", "--log"], "mpirun": [*mpi.launcher, "-n", "2"]}
    command = [word for name in form.split() for word in words[name]]
    assert_split(execute([*command, exchange], env=mpi.environment | {"TMPDIR": str(tmp_path)}))
    assert not list(tmp_path.glob("sluice*"))


def complaints(command, env):
    """Reads the standard error to its end, which comes when the wrapper's watcher has gone."""
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=120, check=True
    )
    return done.stderr


@pytest.mark.parametrize("form", ["sluice mpirun", "mpirun sluice"])
def test_a_job_that_lost_the_preload_is_warned_once(sluice, mpi, exchange, form, tmp_path):
    words = {"sluice": [sluice], "mpirun": [*mpi.launcher, "-n", "2"]}
    command = [word for name in form.split() for word in words[name]]
    env = mpi.environment | {"TMPDIR": str(tmp_path)}
    assert "sluice" not in complaints([*command, exchange], env)
    assert complaints([*command, "env", "-u", "LD_PRELOAD", exchange], env).count(UNATTACHED) == 1
    assert not list(tmp_path.glob("sluice*"))


def test_a_job_in_a_container_is_not_blamed(sluice, mpi, exchange, tmp_path):
    """Its ranks may attach and yet not reach the file that would show it."""
    runtime = tmp_path / "apptainer"
    runtime.write_text('#!/bin/sh\nexec env -u _SLUICE_UNATTACHED "$@"\n')
    runtime.chmod(0o755)
    command = [sluice, "--limit=1k", "--log", *mpi.launcher, "-n", "2", runtime, exchange]
    said = complaints(command, mpi.environment)
    assert "MPI_Send: split" in said and UNATTACHED not in said


@pytest.mark.parametrize(
    "name", ["PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK"]
)
def test_rank_0_alone_watches(sluice, name):
    assert UNATTACHED in complaints([sluice, "true"], {name: "0"})
    assert "_SLUICE_UNATTACHED" not in environment(sluice, **{name: "1"})


def test_what_is_no_job_draws_no_warning(sluice, mpi):
    assert complaints([sluice, *mpi.launcher, "--version"], mpi.environment) == ""
    assert complaints([sluice, "true"], {}) == ""
