#!/usr/bin/env python3
"""Writes the files named on the command line from the table of calls."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from table import Family, Function, Use, read_families, read_uses, symbol_of

FAMILIES = read_families()
FUNCTIONS = [function for family in FAMILIES for function in family.functions]
USES = read_uses()
REGISTER_ARGUMENTS = 6  # On x86-64.
REAL = [Use(function.name, function.signature, True) for function in FUNCTIONS] + USES


def front_entries() -> Iterator[str]:
    yield '#include "front.hpp"'
    yield "using sluice::Word;"
    for function in FUNCTIONS:
        name, symbol = function.name, function.symbol
        words = [f"Word {param.name}" for param in function.params]
        names = ", ".join(param.name for param in function.params)
        slot = ", ".join([f"k{name}"] + ["Word"] * len(words))
        yield f'static constexpr char k{name}[] = "P{symbol}";'
        yield f'extern "C" int P{symbol}({", ".join(words)}) {{'
        yield f"  return sluice::front::Slot<{slot}>::call({names});"
        yield "}"
        yield f'extern "C" [[gnu::alias("P{symbol}")]] int {symbol}({", ".join(words)});'


def real_header() -> Iterator[str]:
    yield "#pragma once"
    yield '#include "mpi/abi.hpp"'
    yield "namespace sluice::real {"
    for use in REAL:
        yield f"inline int (*{use.name})({use.signature}) = nullptr;"
    yield "void for_each_function(auto visit) {"
    for use in REAL:
        yield f"  visit.template operator()<{use.name}>();"
    yield "}"
    yield "}"


def args_header() -> Iterator[str]:
    yield "#pragma once"
    yield '#include "base/int_array.hpp"'
    yield '#include "mpi/output.hpp"'
    yield "namespace sluice::args {"
    for family in {family.struct: family for family in FAMILIES}.values():
        members = " ".join(f"{param.kind.engine} {param.name};" for param in family.params)
        yield f"struct {family.struct} {{ {members} }};"
        naturals = [f"call.{param.name}" for param in family.params if param.is_natural]
        yield f"inline bool has_negative([[maybe_unused]] const {family.struct}& call) {{"
        yield f"  return ({' | '.join(naturals) or '0'}) < 0;"
        yield "}"
        nulls = [f"is_missing(call.{param.name})" for param in family.params if param.is_output]
        yield f"inline bool lacks_output([[maybe_unused]] const {family.struct}& call) {{"
        yield f"  return {' || '.join(nulls) or 'false'};"
        yield "}"
    yield "}"


def call_table_header() -> Iterator[str]:
    """The rows that the record's call numbers refer to. The first stands for no call."""
    rows = ['  {"", CallType::Role::other, false, false, false, false, false},']
    for function in FUNCTIONS:
        family = function.family
        has_root = any(param.name == "root" for param in family.params)
        has_fast_path = family.fast or not family.engine
        facts = [function.waits, function.polls, has_root, family.engine, has_fast_path]
        flags = ", ".join(str(bool(fact)).lower() for fact in facts)
        rows.append(f'  {{"{function.symbol}", CallType::Role::{function.role}, {flags}}},')
    yield "#pragma once"
    yield '#include "base/record.hpp"'
    yield "namespace sluice {"
    yield "inline constexpr CallType kCalls[] = {"
    yield from rows
    yield "};"
    yield f"inline constexpr Key kCallTableKey = {zlib.crc32(''.join(rows).encode())};"
    yield "}"


def packed_arguments(family: Family) -> str:
    values = ", ".join(param.kind.to_engine.format(name=param.name) for param in family.params)
    return f"args::{family.struct}{{{values}}}"


def forwarder(function: Function) -> Iterator[str]:
    """Calls the real function with the engine's arguments; a missing _c form is narrowed."""
    values = ", ".join(
        param.kind.to_mpi.format(name=f"call.{param.name}", type=param.type(function.wide))
        for param in function.params
    )
    call = f"[[maybe_unused]] const Call<args::{function.family.struct}>& call"
    yield f"int forward_{function.name}({call}) {{"
    if function.wide:
        yield f"  if (!real::{function.name}) return forward_{function.plain_name}(call);"
    elif function.optional and not function.is_supplied:
        yield f"  if (!real::{function.name}) return MPI_ERR_UNSUPPORTED_OPERATION;"
    yield f"  return real::{function.name}({values});"
    yield "}"


def entry(number: int, function: Function) -> Iterator[str]:
    """The fast path, and apart from it the rest, so that the fast path needs no stack frame."""
    name, family = function.name, function.family
    names = ", ".join(param.name for param in function.params)
    support = f"support(real::{name}, real::{function.plain_name})"
    extra = "".join(f", .{param.name} = {param.name}" for param in function.extra)
    extra += ", .is_local = true" * family.is_local
    form = f"Form::{function.form}"
    info = f'{{.name = "{function.symbol}", .form = {form}, .support = {support}{extra}}}'
    engine, fast = (family.engine, family.fast) if family.engine else ("forward_as_it_is", "always")
    result = "p2p::noting_truncation" if family.receives and function.form == "blocking" else ""
    arguments = packed_arguments(family)
    # Every rank must number its persistent collectives, small ones too.
    has_fast_path = bool(fast) and function.form != "planned"
    choice = f"{form}, {str(function.has_buffers).lower()}"
    tests = ["!has_negative"] * any(param.is_natural for param in family.params)
    tests += [f"passes_tripwire<{choice}>"] * (not family.is_local) + [fast or "false"]
    checks = [f"real::{name}"] * function.optional + [f"{test}(call)" for test in tests]
    # A local call is recorded only off the fast path, for the sake of its buffers and sizes.
    is_recorded = not family.is_local
    has_sizes = any(param.is_natural or param.kind.engine == "Count" for param in family.params)
    has_sizes |= any(param.kind.engine == "IntArray" for param in family.params)
    needs_record = is_recorded or function.has_buffers or has_sizes
    is_plain = " && ".join(checks) if has_fast_path and needs_record else "false"
    site = "__builtin_return_address(0)"
    params = ", ".join(filter(None, [function.signature, "const void* return_address"]))
    yield f"[[gnu::noinline]] int engine_{name}({params}) {{"
    yield f"  return {result}(dispatch<args::{family.struct}>({number},"
    yield f"      {{{info}, {arguments}, forward_{name}}}, {engine}, {str(bool(fast)).lower()},"
    yield f"      []([[maybe_unused]] const args::{family.struct}& call) {{ return {is_plain}; }},"
    yield "      return_address));"
    yield "}"
    yield f"int entry_{name}({function.signature}) {{"
    if has_fast_path:
        allows = [f"tracker::allows_fast_path<{number}, args::{family.struct}>()"] * needs_record
        condition = " && ".join(allows + checks).replace("(call)", f"({arguments})")
        real = f"real::{name}({names})"
        yield f"  if (__builtin_expect_with_probability({condition}, true, 0.9999)) {{"
        if is_recorded:
            yield f"    ThreadRecord& thread = tracker::enter<{number}>({arguments}, {site});"
            real = f"tracker::leave<{number}>(thread, {real})"
        if function.waits and len(function.params) == REGISTER_ARGUMENTS + 1:
            yield f"    leave_on_stack({function.params[-1].name});"
        yield f"    const int returned = {result}({real});"
        if family.recheck:
            yield f"    if (returned != MPI_SUCCESS || !{family.recheck}({arguments}))"
        yield "    return returned;"
        yield "  }"
    yield f"  return engine_{name}({', '.join(filter(None, [names, site]))});"
    yield "}"


def back_entries() -> Iterator[str]:
    yield '#include "back.hpp"'
    yield '#include "dispatch.hpp"'
    yield "namespace sluice {"
    yield "namespace {"
    for number, function in enumerate(FUNCTIONS, 1):
        yield from forwarder(function)
        yield from entry(number, function)
    yield "const Import kImports[] = {"
    for use in REAL:
        required = str(not use.optional).lower()
        yield f'  {{"P{symbol_of(use.name)}", &real::{use.name}, {required}}},'
    yield "};"
    yield "const Export kExports[] = {"
    for function in FUNCTIONS:
        name = function.name
        yield f'  {{"P{function.symbol}", reinterpret_cast<void*>(entry_{name})}},'
    yield "};"
    yield "}"
    yield "std::span<const Import> imports() { return kImports; }"
    yield "std::span<const Export> exports() { return kExports; }"
    yield "}"


def large_count_header() -> Iterator[str]:
    yield "/* The large-count calls of MPI 4, which libsluice supplies on older MPIs. */"
    yield "#ifndef SLUICE_LARGE_COUNT_H"
    yield "#define SLUICE_LARGE_COUNT_H"
    yield "#include <mpi.h>"
    yield "#if MPI_VERSION < 4"
    yield '#ifdef __cplusplus\nextern "C" {\n#endif'
    yield "typedef void MPI_User_function_c(void*, void*, MPI_Count*, MPI_Datatype*);"
    for function in FUNCTIONS:
        if function.name.endswith("_c") and function.is_supplied:
            yield f"int MPI_{function.name}({function.signature});"
    yield "#ifdef __cplusplus\n}\n#endif"
    yield "#endif\n#endif"


WRITERS = {
    "front_entries.cpp": front_entries,
    "back_entries.cpp": back_entries,
    "real.hpp": real_header,
    "args.hpp": args_header,
    "call_table.hpp": call_table_header,
    "large_count.h": large_count_header,
}

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text("".join(f"{line}\n" for line in WRITERS[path.name]()))
