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
        (["--limit", "it's $(false) a=b"], {"SLUICE_LIMIT": "it's $(false) a=b"}),
        (["--log", "--start-timeout", "5s"], {"SLUICE_LOG": "on", "SLUICE_START_TIMEOUT": "5s"}),
        (["--no-log"], {"SLUICE_LOG": "off", "SLUICE_LIMIT": "inherited"}),
        (["--log=off"], {"SLUICE_LOG": "off"}),
    ],
)
def test_options_set_variables(sluice, options, expected):
    result = execute([sluice, *options, "env"], env={"SLUICE_LIMIT": "inherited"}).check()
    assert expected.items() <= variables(result.stdout).items()


def test_every_setting_has_an_option(sluice):
    result = execute([sluice, *(f"{flag(name)}={name}" for name in TABLE.sections()), "env"])
    assert {(f"SLUICE_{name}", name) for name in TABLE.sections()} <= variables(
        result.stdout
    ).items()


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ([], 2, "no command to run"),
        (["--log"], 2, "no command to run"),
        (["--limit"], 2, "'--limit' needs a value"),
        (["--limt=1k", "true"], 2, "unrecognized option '--limt'"),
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


def test_options_shows_default_and_current_values(sluice):
    result = execute([sluice, "--limit=2k", "options"], env={"SLUICE_LOG": "on"}).check()
    rows = re.findall(r"^SLUICE_(\w+)\n +default: (.*)\n +current: (.*)$", result.stdout, re.M)
    defaults = {name: TABLE[name]["default"] or "unset" for name in TABLE.sections()}
    assert {name: default for name, default, _ in rows} == defaults
    assert {name: current for name, _, current in rows} == defaults | {"LIMIT": "2k", "LOG": "on"}


def test_the_settings_page_is_current(build):
    generated = build.folder / "scripts/settings.md"
    committed = (REPOSITORY / "docs/settings.md").read_text()
    assert committed == generated.read_text(), f"run: cp {generated} docs/"
