"""When the mpi4py hook loads, and what it leaves alone."""

import shutil

import pytest
from harness import execute
from harness.python import mpi4py_major, require_mpi4py

PYTHON = "/usr/bin/python3"
IS_HOOKED = """
import mpi4py
mpi4py.rc.initialize = False
from mpi4py.MPI import COMM_WORLD
print(hasattr(COMM_WORLD.gather, "__func__") and "sluice" in COMM_WORLD.gather.__module__)
"""


def output(code, *path, python=PYTHON, env=None):
    env = {"PYTHONPATH": ":".join(map(str, path))} | (env or {})
    result = execute([python, "-c", code], env=env).check()
    assert result.stderr == ""
    return result.stdout.split()


@pytest.fixture
def hook(build):
    return build.folder / "python"


def test_only_mpi4py_3_is_hooked(mpi, hook):
    require_mpi4py(mpi)
    assert output(IS_HOOKED, hook, python=mpi.python) == [str(mpi4py_major(mpi) == 3)]


@pytest.mark.parametrize(
    ("setting", "hooked"),
    [("off", False), ("0", False), ("No", False), ("FALSE", False), ("On", True)],
)
def test_the_switch(mpi, hook, setting, hooked):
    require_mpi4py(mpi, 3)
    env = {"SLUICE_PYTHON_HOOK": setting}
    assert output(IS_HOOKED, hook, python=mpi.python, env=env) == [str(hooked)]


@pytest.mark.parametrize(
    ("line", "hooked"),
    [("SLUICE_PYTHON_HOOK=off", False), ("SLUICE_EXCLUDE=python*", False), ("", True)],
)
def test_the_settings_file_has_a_say(mpi, build, hook, tmp_path, line, hooked):
    require_mpi4py(mpi, 3)
    (tmp_path / "sluice.conf").write_text(line)
    preload = ":".join(map(str, [*build.sanitizer_runtime, build.libsluice]))
    env = mpi.environment | {"XDG_CONFIG_HOME": str(tmp_path), "LD_PRELOAD": preload}
    assert output(IS_HOOKED, hook, python=mpi.python, env=env) == [str(hooked)]


def test_other_programs_import_next_to_nothing(hook):
    modules = "import sys; print(*sys.modules)"
    added = set(output(modules, hook)) - set(output(modules))
    assert all(name.startswith(("importlib", "sitecustomize", "warnings")) for name in added), added


@pytest.mark.parametrize("setting", ["on", "off"])
@pytest.mark.parametrize("name", ["sitecustomize.py", "sitecustomize/__init__.py"])
def test_the_users_sitecustomize_runs_once_and_keeps_its_name(hook, tmp_path, name, setting):
    theirs = tmp_path / "theirs" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("print('ran'); answer = 42")
    second_sluice = shutil.copytree(hook, tmp_path / "second")
    code = "import sitecustomize as s; print(s.answer, s.__file__)"
    env = {"SLUICE_PYTHON_HOOK": setting}
    seen = output(code, hook, second_sluice, tmp_path / "theirs", env=env)
    assert seen == ["ran", "42", str(theirs)]
