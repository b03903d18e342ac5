"""Fills a template's @SETTINGS@ line from the settings table, for --help, man or Markdown."""

from __future__ import annotations

import argparse
import configparser
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setting:
    name: str
    type: str
    default: str
    help: str

    @property
    def variable(self) -> str:
        return f"SLUICE_{self.name}"

    @property
    def flags(self) -> dict[str, str]:
        """Each flag, with the value that it implies, if any."""
        word = self.name.lower().replace("_", "-")
        if self.type == "switch":
            return {f"--{word}": "on", f"--no-{word}": "off"}
        return {f"--{word}": ""}

    @property
    def usage(self) -> str:
        argument = self.type if "|" in self.type else self.type.upper()
        argument = argument.replace("REPORT", "summary|FILE.json")
        return ", ".join(flag if self.flags[flag] else f"{flag}={argument}" for flag in self.flags)


def read_settings(path: Path) -> list[Setting]:
    table = configparser.ConfigParser(interpolation=None)
    table.read_string(path.read_text(encoding="utf-8"))
    return [
        Setting(name, row["type"], row["default"] or "unset", " ".join(row["help"].split()))
        for name, row in table.items()
        if name != table.default_section
    ]


def for_help(settings: list[Setting]) -> list[str]:
    lines = []
    for setting in settings:
        meaning = textwrap.wrap(f"{setting.help} Default: {setting.default}.", 73)
        lines += [f"  {setting.usage}", *(f"      {line}" for line in meaning)]
    return lines


def for_man(settings: list[Setting]) -> list[str]:
    def escaped(text: str) -> str:
        return text.replace("\\", r"\e").replace("-", r"\-")

    lines = []
    for setting in settings:
        lines += [
            ".TP",
            rf"\fB{escaped(setting.usage)}\fR (\fB{setting.variable}\fR)",
            rf"\&{escaped(setting.help)} Default: {escaped(setting.default)}.",
        ]
    return lines


def for_markdown(settings: list[Setting]) -> list[str]:
    lines = ["| Variable | Option | Default | Meaning |", "|---|---|---|---|"]
    for setting in settings:
        cells = [f"`{setting.variable}`", f"`{setting.usage}`", setting.default, setting.help]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return lines


FORMATS = {"help": for_help, "man": for_man, "markdown": for_markdown}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("table", type=Path)
    parser.add_argument("template", type=Path)
    parser.add_argument("--version", default="", help="what @VERSION@ stands for")
    arguments = parser.parse_args()

    template = arguments.template.read_text("utf-8")
    rendered = "\n".join(FORMATS[arguments.format](read_settings(arguments.table)))
    sys.stdout.write(
        template.replace("@VERSION@", arguments.version).replace("@SETTINGS@", rendered)
    )


if __name__ == "__main__":
    main()
