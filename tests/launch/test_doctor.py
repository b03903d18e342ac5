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


def test_a_whole_launch_line_is_checked_and_not_run(sluice, mpi, exchange, tmp_path):
    first = ["-n", "1", "-wdir", "test", "env", "A=b", sluice, "--log", exchange, "100"]
    line = [*mpi.launcher, *first, ":", "-n", "1", plain_program(tmp_path, "-static")]
    result = execute([sluice, "doctor", *line], env=mpi.environment)
    assert f"ok       Program: {exchange} loads" in result.stdout and "0 wrong" not in result.stdout
    assert f"Launcher: {mpi.launcher[0]}" in result.stdout
    assert_problem(result, "is static", "without -static")


@pytest.mark.parametrize(
    "line",
    [
        "srun --reservation test --export=NONE APP",
        "srun -J APP -K1 -ln 2 --label /bin/true",
        "-- APP",
        "srun -n4 -lu -- APP -n 2",
        "srun --a-new-switch APP input",
        "srun --a-new-switch /bin/true",
        "aprun -n4 -cc test -b -e A=b -N2 /bin/true env",
        "PALS -np 2 -ppn 1 --env A env -l /bin/true env",
        "mpiexec.openmpi --wdir test --mca plm_rsh_agent sh --tag-output /bin/true env",
        "mpiexec.mpich -genv A env -env B=c -outfile-pattern test -l /bin/true env",
    ],
)
def test_an_options_value_is_not_the_program(sluice, tmp_path, line):
    app = plain_program(tmp_path, source="int MPI_Init(void) { return 0; } int main(void) {}")
    pals = tmp_path / "pals/1.4/bin/mpiexec"
    pals.parent.mkdir(parents=True)
    line = line.replace("APP", str(app)).replace("PALS", str(script(pals, "")))
    result = execute([sluice, "doctor", *line.split()])
    expected = "/bin/true" if "/bin/true" in line else str(app)
    assert re.findall(r"Program: (\S+)", result.stdout) == [expected], result


def test_bad_settings_and_source_lines_are_checked(sluice, tmp_path):
    (tmp_path / "libdw.so.1").touch()
    env = {"SLUICE_GPU": "maybe", "LD_LIBRARY_PATH": str(tmp_path)}
    result = execute([sluice, "doctor", "/bin/true"], env=env)
    assert_problem(result, "SLUICE_GPU=maybe is not valid", "sluice options")
    assert "note     Source lines: " in result.stdout
    assert "ok       Source lines: " in execute([sluice, "doctor", "/bin/true"]).stdout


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


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("program", ["python3", "job.py"])
def test_a_python_behind_a_shim(sluice, tmp_path, program):
    script(tmp_path / "python3", '#!/usr/bin/env bash\nexec /usr/bin/python3 "$@"\n')
    (tmp_path / "job.py").touch()
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    result = execute([sluice, "doctor", program], env=env, cwd=tmp_path)
    assert f"ok       Program: {tmp_path}/python3 loads /usr/lib/" in result.stdout, result


@pytest.mark.parametrize("program", ["R", "job.R"])
def test_r_is_traced_to_its_mpi(sluice, tmp_path, program):
    (tmp_path / "job.R").touch()
    result = execute([sluice, "doctor", program], env={"PATH": "/usr/bin:/bin"}, cwd=tmp_path)
    assert re.search("ok +Program: /usr/bin/R(script)? loads /usr/lib/", result.stdout), result
    assert "Back end: openmpi" in result.stdout


def test_julia_is_asked_for_its_mpi(sluice, mpi, tmp_path):
    """Debian has no Julia. This one has MPI.jl only in a project."""
    script(
        tmp_path / "julia",
        f"""#!/bin/sh
        [ -n "$JULIA_PROJECT" ] && echo "$2" | grep -q "using MPI" &&
        LD_PRELOAD={mpi.library} exec cat /proc/self/maps""",
    )
    (tmp_path / "job.jl").touch()
    command, env = [sluice, "doctor", tmp_path / "job.jl"], {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    assert_problem(execute(command, env=env), "cannot import MPI.jl", "activate")
    result = execute(command, env=env | {"JULIA_PROJECT": "."})
    assert f"julia loads {mpi.library.resolve()}" in result.stdout, result


CRAY_MPICH = """#include <string.h>
void MPIR_Dup_fn(void) {}
void PMPI_Get_version(void) {}
void PMPI_Get_library_version(char* text) { strcpy(text, "MPI VERSION : CRAY MPICH version 8.1"); }
"""


def cray_program(folder, *names):
    """Linked to empty libraries of those names, of which the first answers as Cray MPICH does."""
    libraries = [folder / name for name in names]
    for library, source in zip(libraries, [CRAY_MPICH, "", ""]):
        execute(["gcc", "-shared", "-xc", "-", "-o", library], stdin=source).check()
    return plain_program(folder, "-Wl,--no-as-needed", *libraries)


@pytest.mark.parametrize(
    "name",
    ["libmpi_amd.so.12", "libmpi_gnu_123.so.12", "libmpich_gnu_82.so.3", "libmpich_intel.so.3"],
)
def test_crays_libraries_are_known(sluice, tmp_path, name):
    program = cray_program(tmp_path, name, "libmpifort_amd.so.12", "libmpi_gtl_hsa.so.0")
    result = execute([sluice, "doctor", program], env={"MPICH_GPU_SUPPORT_ENABLED": "1"})
    assert f"loads {tmp_path / name}\n" in result.stdout, result
    assert "Back end: mpich" in result.stdout and "ok       GPU transport" in result.stdout


def test_crays_gpu_support_without_its_library(sluice, tmp_path):
    command = [sluice, "doctor", cray_program(tmp_path, "libmpi_cray.so.12")]
    env = {"MPICH_GPU_SUPPORT_ENABLED": "1", "CRAY_ACCEL_TARGET": "amd_gfx90a"}
    assert_problem(execute(command, env=env), "aborts MPI_Init", "preload libmpi_gtl_hsa.so from")
    assert "GTL" not in execute(command).stdout
    assert "GTL" not in execute([sluice, "doctor", "/usr/bin/python3"], env=env).stdout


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
