"""Under the module sluice-on, in Environment Modules and in Lmod, ordinary habits work as bare."""

import pytest
from harness import execute
from harness.build import REPOSITORY
from launching import variables


def test_open_mpis_ways_to_set_variables_work(module, mpi, tmp_path):
    if mpi.family != "openmpi":
        pytest.skip("the module has settings for Open MPI alone")
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("mca_base_env_list = MINE=yes\n")
    (tmp_path / "tuning").write_text("-x MINE=yes\n")
    for words, options in [
        ([], ["--mca", "mca_base_env_list", "MINE=yes"]),
        ([f"HOME={tmp_path}"], []),
        ([], ["--tune", tmp_path / "tuning"]),
        (["-u", "PYTHONPATH", "-u", "ASAN_OPTIONS"], ["-x", "MINE=yes"]),
    ]:
        job = ["env", *words, *mpi.launcher, *options, "-n", "1", "printenv", "MINE"]
        bare = execute(job, env=mpi.environment)
        loaded = execute([*module("load sluice-on"), *job], env=mpi.environment)
        assert (loaded.returncode, loaded.stdout) == (bare.returncode, bare.stdout), loaded
        assert not bare.ok or loaded.stderr == bare.stderr


def test_loading_twice_and_unloading_keep_the_users_variables(module):
    own = {"SLUICE_DISABLE": "1", "LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "detect_leaks=0"}
    twice = ["load sluice-on", "load sluice-on"]
    found = variables(execute([*module(*twice), "env"], env=own).check().stdout)
    assert found["SLUICE_DISABLE"] == "1"
    assert found["LD_PRELOAD"].startswith("libm.so.6:")
    assert found["LD_PRELOAD"].count("libsluice.so") == 1
    after = variables(execute([*module(*twice, "unload sluice-on"), "env"], env=own).check().stdout)
    assert own.items() <= after.items()
    assert [name for name in after if "_MCA_" in name or name == "PYTHONPATH"] == []


@pytest.mark.parametrize("where", ["variable", "program"])
def test_a_program_with_its_own_options_for_asan_starts(module, tmp_path, where):
    source = "int main(void) { return 7; }"
    if where == "program":
        source += 'const char* __asan_default_options(void) { return "detect_leaks=0"; }'
    program = tmp_path / "program"
    execute(["gcc", "-fsanitize=address", "-xc", "-", "-o", program], stdin=source).check()
    setting = ["ASAN_OPTIONS=detect_leaks=0"] if where == "variable" else []
    result = execute([*module("load sluice-on"), "env", *setting, program])
    assert (result.returncode, result.stderr) == (7, "")


def test_python_2_still_runs_the_users_sitecustomize(module, tmp_path):
    python = REPOSITORY / "build-conda/python-2.7/bin/python"
    if not python.exists():
        pytest.skip("Python 2 is not installed; scripts/test fetches it with micromamba")
    (tmp_path / "sitecustomize.py").write_text("print('ran')")
    for folder, expected in [(tmp_path, "ran\n"), (tmp_path / "none", "")]:
        command = [*module("load sluice-on"), python, "-B", "-c", "pass"]
        result = execute(command, env={"PYTHONPATH": str(folder)}).check()
        assert (result.stdout, result.stderr) == (expected, "")
