"""The options of `sluice`, and what is generated from the settings table."""

import configparser
import re

import pytest
from harness import execute
from harness.build import REPOSITORY
from launching import variables

TABLE = configparser.ConfigParser(interpolation=None)
TABLE.read(REPOSITORY / "src/settings/settings.ini")


def flag(name):
    return "--" + name.lower().replace("_", "-")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--limit", "64k"], {"SLUICE_LIMIT": "64k"}),
        (["--limit=1.5 GB"], {"SLUICE_LIMIT": "1.5 GB"}),
        (["--limit", "1k", "--limit=2k", "--"], {"SLUICE_LIMIT": "2k"}),
        (["--exclude", "it's $(false) a=b"], {"SLUICE_EXCLUDE": "it's $(false) a=b"}),
        (["--watchdog", "00:10:00"], {"SLUICE_WATCHDOG": "00:10:00"}),
        (["--disable", "--limit=lots"], {"SLUICE_DISABLE": "on"}),
        (["--log", "--start-timeout", "5s"], {"SLUICE_LOG": "on", "SLUICE_START_TIMEOUT": "5s"}),
        (["--no-log"], {"SLUICE_LOG": "off", "SLUICE_LIMIT": "7k"}),
        (["--log=off"], {"SLUICE_LOG": "off"}),
    ],
)
def test_options_set_variables(sluice, options, expected):
    result = execute([sluice, *options, "env"], env={"SLUICE_LIMIT": "7k"}).check()
    assert expected.items() <= variables(result.stdout).items()


def test_every_setting_has_an_option(sluice):
    values = {name: TABLE[name]["default"] or "off" for name in TABLE.sections()}
    result = execute([sluice, *(f"{flag(name)}={text}" for name, text in values.items()), "env"])
    expected = {f"SLUICE_{name}": text for name, text in values.items()}
    assert expected.items() <= variables(result.check().stdout).items()


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ([], 2, "no command to run"),
        (["--log"], 2, "no command to run"),
        (["--limit"], 2, "'--limit' needs a value"),
        (["--limt=1k", "true"], 2, "unrecognized option '--limt'. Did you mean '--limit'?"),
        (["--watch=1m", "true"], 2, "Did you mean '--watchdog'?"),
        (["doctor", "--luancher=srun"], 2, "Did you mean '--launcher'?"),
        (["docter", "./app"], 127, "docter: command not found. Did you mean 'doctor'?"),
        (["--", "options"], 127, "options: command not found"),
        (["--limit=lots", "echo", "ran"], 2, "SLUICE_LIMIT=lots is not valid"),
        (["--report", "mpiexec.mpich", "echo", "ran"], 2, "SLUICE_REPORT=mpiexec.mpich is not"),
        (["--no-limit", "true"], 2, "unrecognized option '--no-limit'"),
        (["--no-log=on", "true"], 2, "'--no-log' takes no value"),
        (["options", "extra"], 2, "takes no arguments"),
        (["no-such-program"], 127, "no-such-program: command not found"),
    ],
)
def test_mistakes_are_named(sluice, arguments, status, complaint):
    result = execute([sluice, *arguments])
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in result.sluice_lines[0]


def test_what_is_like_no_name_gets_no_suggestion(sluice):
    for word in ("mpirun-9", "--oversubscribe", "-n"):
        result = execute([sluice, word, "true"])
        assert word in result.stderr and "Did you mean" not in result.stderr, result


def test_a_bad_variable_or_line_is_refused_before_the_launcher_runs(sluice, tmp_path):
    (tmp_path / "sluice.conf").write_text("SLUICE_WATCHDOG=1h30")
    for env, complaint in [
        ({"SLUICE_GPU": "maybe"}, "SLUICE_GPU=maybe is not valid"),
        ({"XDG_CONFIG_HOME": str(tmp_path)}, "sluice.conf:1: SLUICE_WATCHDOG=1h30 is not valid"),
    ]:
        result = execute([sluice, "mpiexec.mpich", "-n", "1", "echo", "ran"], env=env)
        assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr, result


def test_an_abort_without_a_watchdog_draws_one_warning(sluice):
    job = ["mpiexec.mpich", "-n", "2", sluice, "--watchdog-abort"]
    assert execute([*job, "true"]).check().stderr.count("without a watchdog") == 1
    assert "watchdog" not in execute([*job, "--watchdog=1h", "true"]).check().stderr


@pytest.mark.parametrize("command", [[], ["doctor"], ["probe"], ["where"], ["options"]])
def test_help_is_a_command_too(sluice, command):
    said = execute([sluice, "help", *command], env={"SLUICE_LIMIT": "lots"}).check().stdout
    assert said.startswith("Usage: sluice")
    assert said == execute([sluice, *command, "--help"]).check().stdout


def test_version(sluice):
    version = re.search(r"\bversion: '(.*)'", (REPOSITORY / "meson.build").read_text())[1]
    assert execute([sluice, "--version"]).check().stdout == f"sluice (Sluice) {version}\n"
    for pattern in ("conda/recipe.yaml", f"easybuild/Sluice-{version}-*.eb"):
        [recipe] = (REPOSITORY / "scripts/packaging").glob(pattern)
        assert re.search(rf"version(: | = '){version}\b", recipe.read_text())


def test_help_and_man_page_cover_the_table(sluice):
    man = execute(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", f"{sluice}.1"]).check()
    assert man.stderr == ""
    for text in (man.stdout, execute([sluice, "--help"]).check().stdout):
        for name in TABLE.sections():
            assert flag(name) in text
            assert "".join(TABLE[name]["help"].split()) in "".join(text.split())


def test_options_is_one_screen_of_values(sluice):
    result = execute([sluice, "--limit=2k", "options"], env={"SLUICE_LOG": "on"}).check()
    rows = re.findall(r"^SLUICE_(\w+) +(\S+) +the ", result.stdout, re.M)
    defaults = {name: TABLE[name]["default"] or "unset" for name in TABLE.sections()}
    assert dict(rows) == defaults | {"LIMIT": "2k", "LOG": "on"}
    assert result.stdout.count("\n") < 24


def test_the_settings_page_is_current(build):
    generated = build.folder / "scripts/settings.md"
    committed = (REPOSITORY / "docs/settings.md").read_text()
    assert committed == generated.read_text(), f"run: cp {generated} docs/"
