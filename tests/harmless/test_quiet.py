"""A rank that splits nothing is left alone, and so is a process that has no MPI."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import execute
from plugins import SOURCES, program, run_serial

SOURCE = Path(__file__).with_name("quiet.c")
ASKED = {"SLUICE_EXPLAIN_CRASHES": "on", "SLUICE_WATCHDOG": "50s"}
RECORD = "descriptor /memfd:sluice-"


@pytest.fixture
def run(mpi):
    def run(*words, flags=(), **options):
        return mpi.run([mpi.compile(SOURCE, flags=flags), *words], 1, timeout=60, **options)

    return run


def footprint_in(output):
    """Counts each kind of line. The numbers in the names of pipes and files differ in each run."""
    lines = output.splitlines()
    return Counter(re.sub(r"(?<=[-:\[/._])[^-:/]*\d.*", "", line) for line in lines)


@pytest.fixture
def added(run, build):
    if build.sanitizer_flags or build.arch:
        pytest.skip("a sanitizer or an emulator has a footprint of its own")
    bare = footprint_in(run("footprint", sluice=False).check().stdout)
    assert bare["thread "] >= 1 and bare["loads 1"] == 1, bare

    def added(output):
        footprint = footprint_in(output)
        assert not bare - footprint or "signal" in str(footprint - bare), footprint
        expected = re.compile(r"import (P?MPIX?_.*|dlsym)")
        return sorted(line for line in (footprint - bare).elements() if not expected.match(line))

    return added


def test_a_rank_gains_one_descriptor_and_nothing_else(run, added):
    assert added(run("footprint").check().stdout) == [RECORD]


def test_waiting_for_a_cuda_driver_loads_nothing_after_init(run, added, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    assert added(run("footprint", env={"LD_LIBRARY_PATH": str(tmp_path)}).stdout) == [RECORD]


def test_under_the_command_it_gains_not_even_that(mpi, build, added):
    command = [build.wrapper, *mpi.launcher, "-n", "1", mpi.compile(SOURCE), "footprint"]
    assert added(execute(command, env=mpi.environment).check().stdout) == []


@pytest.mark.parametrize("env", [{"SLUICE_DISABLE": "1"}, {"SLUICE_EXCLUDE": "qui*"}])
def test_disabled_means_bare_whatever_else_is_set(run, added, env):
    assert added(run("footprint", env=ASKED | env).check().stdout) == []


def test_the_comparison_sees_what_a_setting_adds(run, added):
    lines = added(run("footprint", env=ASKED).check().stdout)
    assert lines.count("thread ") == 2 and "import _exit" in lines
    assert any(line.startswith("signal 15") for line in lines)


def test_a_checkpoint_handler_finds_sigterm_free(run):
    result = run("polite_checkpoint")
    assert "saved" in result.stdout and not result.ok and not result.timed_out, result


@pytest.mark.parametrize("env", [{}, ASKED], ids=["default", "asked"])
class TestWithAndWithoutTheModule:
    def test_the_process_ends_with_the_programs_last_thread(self, run, env):
        if not run("main_thread_leaves", sluice=False).ok:
            pytest.skip("this MPI leaves a thread of its own")
        assert "ended" in run("main_thread_leaves", env=env).check().stdout

    def test_nothing_is_written_to_a_descriptor_that_was_reused(self, run, env, tmp_path):
        file = tmp_path / "results"
        assert not run("reuses_descriptors", file, env=env).timed_out
        assert file.read_bytes() == b""

    def test_a_constructor_calls_mpi_beside_another_thread(self, mpi, run, env, tmp_path):
        (tmp_path / "libcuda.so.1").touch()
        plugin = mpi.compile(SOURCE, flags=["-shared", "-DPLUGIN"])
        result = run("loads_beside_calls", plugin, env=env | {"LD_LIBRARY_PATH": str(tmp_path)})
        assert "ended" in result.check().stdout

    def test_a_library_comes_and_goes_during_init(self, build, run, env):
        library = build.compile(SOURCES / "optional_mpi.c", flags=["-shared", "-Wl,-z,now"])
        assert "ended" in run("loads_beside_init", library, env=env).check().stdout

    def test_a_page_that_the_program_opened_stays_open(self, run, env):
        result = run("opens_its_imports", flags=["-Wl,-z,now,-z,relro"], env=env)
        assert "ended" in result.check().stdout


def test_a_program_with_no_mpi_finds_none(build):
    command = [program(build, "optional_mpi.c")]
    output = run_serial(build, command, [build.libsluice]).stdout
    assert output == run_serial(build, command, []).stdout and "weak: 0 0" in output


def test_children_of_a_program_with_no_mpi_can_look_symbols_up(build):
    if build.sanitizer_flags:
        pytest.skip("a sanitizer's own locks do not survive this")
    command = [program(build, "optional_mpi.c", flags=["-pthread"]), "fork"]
    assert run_serial(build, command, [build.libsluice]).ok


def test_a_disabled_sluice_shows_no_call_that_the_mpi_lacks(mpi):
    built = mpi.compile(SOURCES / "optional_mpi.c", flags=["-DWITH_MPI"])
    bare = mpi.run(built, 1, sluice=False).check().stdout
    assert mpi.run(built, 1, env={"SLUICE_DISABLE": "1"}).check().stdout == bare
    assert "weak: 1 1" in mpi.run(built, 1).check().stdout


def test_the_watcher_leaves_with_the_command(build):
    """It holds the standard error, so that ends only when it has gone."""
    command = [build.wrapper, "sh", "-c", "readlink ${_SLUICE_RECORDS%:*}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout.startswith("/memfd:sluice-") and done.stderr == ""
