"""The installed tree, after it has been moved."""

import shutil

import pytest
from harness import execute
from launching import assert_split, variables

LARGE_COUNT_PROGRAM = r"""
#include <sluice/large_count.h>
#include <stdio.h>
int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Datatype huge;
  MPI_Count size;
  MPI_Type_contiguous_c(5000000000, MPI_BYTE, &huge);
  MPI_Type_size_c(huge, &size);
  printf("%lld\n", (long long)size);
  MPI_Type_free(&huge);
  return MPI_Finalize();
}
"""


def test_a_moved_tree_works_through_a_link(installed, mpi, exchange, tmp_path):
    link = tmp_path / "sluice"
    link.symlink_to(installed / "bin/sluice")
    command = [link, "--limit=1k", "--log", *mpi.launcher, "-n", "2", exchange]
    assert_split(execute(command, env=mpi.environment))


def test_a_moved_tree_uses_only_its_own_files(installed):
    found = variables(execute([installed / "bin/sluice", "env"]).check().stdout)
    [library] = installed.rglob("libsluice.so")
    hook = installed / "share/sluice/python"
    assert found["LD_PRELOAD"] == str(library)
    assert found["PYTHONPATH"].split(":")[0] == str(hook)
    assert (hook / "sitecustomize.py").exists()
    assert (installed / "share/man/man1/sluice.1").exists()


def test_a_path_with_spaces_works(installed, mpi, exchange, tmp_path):
    prefix = shutil.copytree(installed, tmp_path / "Jo's own tools")
    command = [prefix / "bin/sluice", "--limit=1k", "--log", *mpi.launcher, "-n", "2", exchange]
    assert_split(execute(command, env=mpi.environment))


@pytest.mark.parametrize(
    ("folder", "lost", "complaint"),
    [
        ("a:b", None, "move Sluice to a folder"),
        ("plain", "libsluice.so", "libsluice.so is missing"),
        ("plain", "libexec", "--no-transfer"),
    ],
)
def test_a_tree_that_cannot_work_says_why(installed, tmp_path, folder, lost, complaint):
    prefix = shutil.copytree(installed, tmp_path / folder, ignore=lambda *_: [lost])
    result = execute([prefix / "bin/sluice", "echo", "ran"])
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


def test_the_modulefile_and_pkg_config_build_a_large_count_program(installed, mpi, tmp_path):
    (tmp_path / "size.c").write_text(LARGE_COUNT_PROGRAM)
    script = f"""set -e
        . /usr/share/modules/init/sh
        module use {installed}/share/modulefiles
        module load sluice
        command -v sluice
        gcc -Werror size.c $(pkg-config --cflags --libs sluice) "$@" """
    built = execute(["sh", "-c", script, "sh", *mpi.flags()], cwd=tmp_path).check()
    assert built.stdout == f"{installed}/bin/sluice\n"
    assert mpi.run(tmp_path / "a.out", 1, sluice=False).check().stdout == "5000000000\n"
