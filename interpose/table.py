"""Reads calls.ini and uses.txt, whose opening comments give their formats."""

from __future__ import annotations

import configparser
import re
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Kind:
    """How a parameter is spelt in the two widths of a call, and inside the engine."""

    plain: str
    wide: str
    engine: str
    to_engine: str = "{name}"
    to_mpi: str = "{name}"


def array_kind(plain: str, wide: str) -> Kind:
    return Kind(plain, wide, "IntArray", "IntArray({name})", "{name}.as<{type}>()")


def counter_kind(plain: str) -> Kind:
    return Kind(plain, "MPI_Count*", "Counter", "Counter({name})", "{name}.as<{type}>()")


KINDS = {
    "in": Kind("const void*", "const void*", "void*", "const_cast<void*>({name})"),
    "count": Kind("int", "MPI_Count", "Count", to_mpi="saturate<{type}>({name})"),
    "unit": Kind("int", "MPI_Aint", "Count", to_mpi="saturate<{type}>({name})"),
    "counts": array_kind("const int*", "const MPI_Count*"),
    "displs": array_kind("const int*", "const MPI_Aint*"),
    "status": Kind("MPI_Status*", "MPI_Status*", "MPI_Status*"),
    "aints": array_kind("const MPI_Aint*", "const MPI_Aint*"),
    "offsets": array_kind("const MPI_Aint*", "const MPI_Count*"),
    "aint": Kind("MPI_Aint", "MPI_Count", "Count"),
    "counter": counter_kind("int*"),
    "aint_counter": counter_kind("MPI_Aint*"),
}

# The parameters that each form adds. They are members of CallInfo.
FORMS = {
    "blocking": "",
    "nonblocking": "MPI_Request* request",
    "persistent": "MPI_Request* request",
    "planned": "MPI_Info info, MPI_Request* request",
    "begin": "",
}

# The roles that a call's parameters do not tell. The first that matches counts.
ROLES = [
    ("wait_all", "(Wait|Test)(all)?"),
    ("wait_any", "(Wait|Test)(any|some)"),
    ("start", "Start(all)?"),
    ("window_sync", "Win_(lock|unlock|flush|complete).*"),
    ("collective", "Win_(fence|free|set_info)|File_.*_(all|ordered)"),
    ("collective", "File_(close|sync|preallocate|seek_shared|set_.*)"),
    ("other", "Comm_create_group|P(send|recv)_init|.*[Bb]uffer.*"),
]


def symbol_of(name: str) -> str:
    return f"MPI{name}" if name.startswith("X_") else f"MPI_{name}"


@dataclass(frozen=True)
class Param:
    kind: Kind
    name: str
    is_output: bool = False
    is_natural: bool = False

    def type(self, wide: bool) -> str:
        return self.kind.wide if wide else self.kind.plain


@dataclass
class Family:
    """Calls that share their parameters and their function in the engine."""

    struct: str
    params: list[Param]
    engine: str | None
    fast: str | None
    receives: bool
    recheck: str | None
    is_local: bool
    functions: list[Function] = field(default_factory=list)


@dataclass(frozen=True)
class Function:
    """One exported call, named without its MPI_ prefix."""

    family: Family
    plain_name: str
    form: str
    extra: list[Param]
    wide: bool
    optional: bool
    is_supplied: bool

    @property
    def name(self) -> str:
        return self.plain_name + ("_c" if self.wide else "")

    @property
    def symbol(self) -> str:
        return symbol_of(self.name)

    @property
    def params(self) -> list[Param]:
        return self.family.params + self.extra

    @property
    def signature(self) -> str:
        return ", ".join(f"{param.type(self.wide)} {param.name}" for param in self.params)

    @property
    def has_buffers(self) -> bool:
        types = [param.kind.engine for param in self.params]
        return "void*" in types and any("MPI_Datatype" in name for name in types)

    @property
    def polls(self) -> bool:
        """Whether it only asks if something has happened."""
        return re.search("Test|test|^Im?probe|get_status|Parrived", self.name) is not None

    @property
    def waits(self) -> bool:
        is_immediate = self.polls or self.family.is_local or self.role in ("one_sided", "start")
        return self.form == "blocking" and not is_immediate

    @property
    def role(self) -> str:
        """What a reader of the record can expect of the other ranks; see CallType::Role."""
        names = {param.name for param in self.params}
        if "dest" in names:
            return "exchange" if "source" in names else "send"
        if "source" in names or {"room", "message"} <= names:
            return "receive" if self.has_buffers else "probe"
        if "target_disp" in names:
            return "one_sided"
        if self.family.is_local or self.form == "planned":
            return "other"
        by_name = (role for role, pattern in ROLES if re.fullmatch(pattern, self.plain_name))
        return next(by_name, "collective" if "comm" in names else "other")


@dataclass(frozen=True)
class Use:
    """A call that the engine makes but does not export."""

    name: str
    signature: str
    optional: bool


def parse_param(text: str) -> Param:
    spelling, name = text.removeprefix("out ").removeprefix("natural ").rsplit(" ", 1)
    kind = KINDS.get(spelling, Kind(spelling, spelling, spelling))
    return Param(
        kind, name, text.startswith("out ") or spelling == "status", text.startswith("natural ")
    )


def parse_params(text: str) -> list[Param]:
    return [parse_param(item.strip()) for item in text.split(",") if item.strip()]


def inherited_keys(table: configparser.ConfigParser, section: str) -> dict[str, str]:
    """The keys of a family other than its names, and the section that declares its parameters."""
    own = {key: value for key, value in table[section].items() if key not in FORMS}
    if "params" in own:
        own["struct"] = section
    return {**inherited_keys(table, own["like"]), **own} if "like" in own else own


def read_family(table: configparser.ConfigParser, section: str) -> Family:
    keys = inherited_keys(table, section)
    params = parse_params(keys["params"])
    receives = bool(keys.get("receives"))
    family = Family(
        keys["struct"],
        params,
        keys.get("engine"),
        keys.get("fast"),
        receives,
        keys.get("recheck"),
        "local" in keys,
    )
    has_wide_form = any(param.kind.plain != param.kind.wide for param in family.params)
    for form, added in FORMS.items():
        has_status = form == "blocking" and "status" in keys
        extra = parse_params("MPI_Status* status" if has_status else added)
        for name in table[section].get(form, "").split():
            is_extension = name.startswith("X_")
            for wide in (False, True) if has_wide_form and not is_extension else (False,):
                optional = wide or is_extension or form == "planned" or "optional" in keys
                is_supplied = optional and not is_extension and keys.get("optional") != "unsupplied"
                function = Function(family, name, form, extra, wide, optional, is_supplied)
                family.functions.append(function)
    return family


def read_families() -> list[Family]:
    table = configparser.ConfigParser(interpolation=None)
    table.read_string((HERE / "calls.ini").read_text())
    return [read_family(table, section) for section in table.sections()]


def read_uses() -> list[Use]:
    lines = [line for line in (HERE / "uses.txt").read_text().splitlines() if line[0] != "#"]
    pairs = [line.rstrip(")").split("(") for line in lines]
    return [Use(name.lstrip("?"), signature, name[0] == "?") for name, signature in pairs]
