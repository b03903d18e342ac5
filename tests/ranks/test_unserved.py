"""Each function that an MPI exports is served, or has a reason in interpose/unserved.ini."""

import configparser
import re
from fnmatch import fnmatchcase
from functools import cache

import pytest
from harness.build import REPOSITORY, exported_symbols, output_of

TABLE = configparser.ConfigParser(interpolation=None)
TABLE.read_string((REPOSITORY / "interpose/unserved.ini").read_text())

# How each thing that concerns Sluice shows in a list of parameters. A last MPI_Request* is a new
# request; MPI_Request_free and its like, which are no such case, are served.
SIGNS = {
    "buffer": r"(?=.*\bvoid ?\*)(?=.*\bMPI_Datatype\b)",
    "request": r".*\bMPI_Request\b(?! ?\* ?\w*$)",
    "callback": r".*_function",
}


def reasons_for(name):
    plain = name.removesuffix("_c")
    return [
        section
        for section in TABLE.sections()
        if any(fnmatchcase(plain, pattern) for pattern in TABLE[section]["names"].split())
    ]


@cache
def functions(mpi):
    rows = map(str.split, output_of("nm", "--dynamic", "--defined-only", mpi.library).splitlines())
    names = {name.partition("@")[0] for _, kind, name in rows if kind in "TWi"}
    return {name for name in names if re.match("MPIX?_", name)}


@pytest.fixture
def parameters(mpi, tmp_path):
    """Of each function in the MPI's headers. Intel MPI comes with none, and is read in MPICH's."""
    source = tmp_path / "headers.c"
    source.write_text("#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n")
    folders = [flag for flag in mpi.flags() if flag.startswith(("-I", "-D"))]
    text = " ".join(output_of("gcc", "-E", "-P", *folders, source).split())
    return dict(re.findall(r"\b(MPIX?_\w+) ?\(([^()]*)\)", text))


def signs_in(parameters):
    return {sign for sign, pattern in SIGNS.items() if re.match(pattern, parameters)}


def test_no_function_is_unknown(mpi, build, parameters):
    assert {"MPI_Send", "MPI_Comm_rank"} <= functions(mpi)
    unserved = sorted(functions(mpi) - exported_symbols(build.libsluice))
    unknown = [f"{name}({parameters.get(name, '?')})" for name in unserved if not reasons_for(name)]
    assert not unknown, "Add to interpose/calls.ini or unserved.ini:\n" + "\n".join(unknown)


def test_each_reason_covers_its_functions_parameters(mpi, parameters):
    assert signs_in(parameters["MPI_Irecv"]) == {"buffer"}
    assert signs_in(parameters["MPI_Waitall"]) == {"request"}
    assert signs_in(parameters["MPI_Op_create"]) == {"callback"}
    uncovered = [
        (name, reason, signs)
        for name in sorted(functions(mpi) & parameters.keys())
        for reason in reasons_for(name)
        if (signs := signs_in(parameters[name]) - set(TABLE[reason].get("despite", "").split()))
    ]
    assert uncovered == []


def test_no_served_function_has_a_reason_not_to_be(build):
    assert all(TABLE[section]["why"] for section in TABLE.sections())
    served = exported_symbols(build.libsluice)
    # Sluice supplies the _c form of some calls whose plain form it leaves alone.
    assert [name for name in sorted(served) if reasons_for(name) and name[-2:] != "_c"] == []
