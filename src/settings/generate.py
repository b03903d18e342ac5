#!/usr/bin/env python3
"""Writes the engine's Settings struct from settings.ini."""

from __future__ import annotations

import configparser
import sys
from collections.abc import Iterator
from pathlib import Path

TYPES = {"size": "Size", "duration": "Duration", "switch": "bool", "text": "std::string"}
TYPES |= {"period": "Count", "path": "std::string", "report": "std::string"}
KEYWORDS = {"auto": "automatic"}


def header(table: configparser.ConfigParser, site_folder: str) -> Iterator[str]:
    yield "#pragma once"
    yield '#include "settings/parse.hpp"'
    yield "namespace sluice {"
    yield f'inline constexpr const char* kSiteFolderFromLibrary = "{site_folder}";'
    yield "struct Settings {"
    visits = []
    for name in table.sections():
        kind, member = table[name]["type"], name.lower()
        if kind in TYPES:
            yield f"  {TYPES[kind]} {member}{{}};"
        else:
            choice = name.title().replace("_", "")
            values = ", ".join(KEYWORDS.get(value, value) for value in kind.split("|"))
            yield f"  enum class {choice} {{ {values} }};"
            yield f"  {choice} {member}{{}};"
        visits.append(
            f'    visit("SLUICE_{name}", "{kind}", "{table[name]["default"]}", {member});'
        )
    yield "  // Calls visit(variable, type, default, member) for each setting."
    yield "  template <class Visitor> void for_each(Visitor visit) {"
    yield from visits
    yield "  }"
    yield "};"
    yield "}"


if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:3])
    settings = configparser.ConfigParser(interpolation=None)
    settings.read_string(source.read_text())
    output.write_text("".join(f"{line}\n" for line in header(settings, sys.argv[3])))
