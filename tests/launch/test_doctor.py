"""`sluice doctor` on sound set-ups and on broken ones."""

import os
import re
import shutil

import pytest
from harness import execute


def doctor(sluice, mpi, *arguments):
    return execute(
        [sluice, "doctor", "--launcher", mpi.launcher[0], *arguments], env=mpi.environment
    )


def assert_problem(result, what, fix):
    assert result.returncode == 1, result
    pattern = rf"^PROBLEM .*{re.escape(what)}.*\n +Fix: .*{re.escape(fix)}"
    assert re.search(pattern, result.stdout, re.MULTILINE), result


def plain_program(folder, *flags, source="int main(void) { return 0; }"):
    product = folder / ("libmpi.so.1" if "-shared" in flags else "program")
    execute(["gcc", "-xc", "-", "-xnone", "-o", product, *flags], stdin=source).check()
    return product


@pytest.mark.parametrize("named", [True, False], ids=["program", "launcher-alone"])
def test_a_sound_set_up_passes(sluice, mpi, exchange, named):
    if mpi.standard_abi and not named:
        pytest.skip("the launcher's own library is the native one")
    result = doctor(sluice, mpi, *([exchange] if named else []))
    assert "PROBLEM" not in result.stdout.partition("CUDA")[0], result
    assert str(mpi.library.resolve()) in result.stdout
    assert f"Back end: {mpi.abi}" in result.stdout


def test_a_python_script_is_traced_to_its_mpi(sluice, tmp_path):
    script = tmp_path / "job"
    script.write_text("#!/usr/bin/env python3\n")
    command = [sluice, "doctor", "--launcher=mpiexec.mpich", script]
    result = execute(command, env={"PATH": "/usr/bin:/bin"})
    assert "python3 loads /usr/lib/" in result.stdout and "Back end: openmpi" in result.stdout
    assert_problem(result, "belongs to another MPI", "mpiexec")


def test_a_python_without_mpi4py(sluice, tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError")
    result = execute([sluice, "doctor", "/usr/bin/python3"], env={"PYTHONPATH": str(tmp_path)})
    assert_problem(result, "cannot import mpi4py", "install mpi4py")


def test_the_wrong_launcher_is_named_with_the_right_one(sluice, mpi, exchange):
    other = "mpiexec.mpich" if mpi.family == "openmpi" else "mpiexec.openmpi"
    result = execute([sluice, "doctor", f"--launcher={other}", exchange], env=mpi.environment)
    assert_problem(result, "belongs to another MPI", f"{mpi.prefix}/bin/mpiexec")
    advised = result.stdout.split("start the job with ")[1].split()[0]
    assert os.path.samefile(advised, mpi.launcher[0])


@pytest.mark.parametrize(
    ("flags", "source", "what", "fix"),
    [
        (["-static"], "", "is static", "without -static"),
        ([], "", "loads no MPI", "name the MPI program"),
        ([], "int PMPI_Init(void) { return 0; }", "has its MPI linked into it", "shared library"),
        (["-Wl,--no-as-needed", "-lmpich", "-lmpi"], "", "loads several MPIs", "the same mpicc"),
    ],
)
def test_a_program_out_of_reach(sluice, tmp_path, flags, source, what, fix):
    program = plain_program(tmp_path, *flags, source=source + "int main(void) { return 0; }")
    assert_problem(execute([sluice, "doctor", program]), what, fix)


def test_a_setuid_program(sluice, tmp_path):
    program = plain_program(tmp_path)
    program.chmod(0o4700)
    assert_problem(execute([sluice, "doctor", program]), "setuid", "chmod")


def test_a_library_that_is_lost_or_unknown(sluice, tmp_path):
    source = "int PMPI_Get_version(void) { return 0; }"
    library = plain_program(tmp_path, "-shared", "-Wl,-soname,libmpi.so.1", source=source)
    command = [sluice, "doctor", plain_program(tmp_path, "-Wl,--no-as-needed", library)]
    assert_problem(execute(command), "not found: libmpi.so.1", "LD_LIBRARY_PATH")
    found = execute(command, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert_problem(found, "none can serve", "standard ABI")


def test_a_missing_back_end(installed, mpi, exchange, tmp_path):
    prefix = shutil.copytree(installed, tmp_path / "copy", ignore=lambda *_: [f"{mpi.abi}.so"])
    assert_problem(doctor(prefix / "bin/sluice", mpi, exchange), "is not installed", "-Dmpicc=")


def test_too_little_shared_and_locked_memory(sluice, hosts):
    script = """mount -t tmpfs -o size=64m tmpfs /dev/shm
        mount -t tmpfs tmpfs /sys/class && mkdir -p /sys/class/infiniband/mlx5_0
        ulimit -l 64 && exec "$0" doctor"""
    result = execute([*hosts.near, "unshare", "--mount", "sh", "-c", script, sluice])
    assert_problem(result, "/dev/shm: 64 MiB free", "--shm-size")
    assert_problem(result, "Locked memory: 64 KiB", "ulimit -l unlimited")
