"""An archive of scripts/release: what it needs of a system, and that it works where it is put.

Run only by name: scripts/test [--arch ARCH] -- --archive=FILE tests/release/check_archive.py
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import KIB, Transport, execute
from harness.build import REPOSITORY, output_of

SEND = Path(__file__).parents[1] / "transport/send.c"
ABIS = ["mpich", "openmpi", "standard"]

# What CentOS 7 has, in libraries that no system is without.
NEWEST = {"GLIBC": (2, 17), "GCC": (4, 8, 0)}
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|pthread|rt|gcc_s)|ld-linux-.*)\.so\.\d")


@pytest.fixture(scope="module")
def tree(build):
    assert build.release, "name the archive with --archive=FILE"
    return build.release


@pytest.fixture(scope="module")
def binaries(tree):
    """What readelf says of each."""
    files = [path for path in tree.rglob("*") if path.is_file()]
    found = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert tree / "lib/libsluice.so" in found
    return {path: output_of("readelf", "--wide", "-dlV", path) for path in found}


def test_no_symbol_is_newer_than_centos_7s(binaries):
    for path, said in binaries.items():
        for family, version in re.findall(r"Name: ([A-Z]+)_(\S+) +Flags", said):
            assert tuple(map(int, version.split("."))) <= NEWEST[family], (path, family, version)
    assert any("Name: GLIBC_2." in said for said in binaries.values())


def test_only_the_systems_libraries_are_needed(binaries):
    for path, said in binaries.items():
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", said)
        assert [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)] == [], path
        assert not re.search("RPATH|RUNPATH", said), path


def test_no_file_names_the_folder_of_the_build(tree):
    files = [path for path in tree.rglob("*") if path.is_file()]
    assert [path for path in files if bytes(REPOSITORY) + b"/build" in path.read_bytes()] == []


def test_arm_kernels_with_64_kib_pages_can_load_it(build, binaries):
    if build.arch != "aarch64":
        pytest.skip("this archive is not for Arm")
    for path, said in binaries.items():
        assert set(re.findall(r"LOAD .* (0x\w+)\n", said)) == {hex(64 * KIB)}, path


@pytest.mark.parametrize("abi", ABIS)
def test_each_back_end_is_there_with_cuda(tree, abi):
    assert b"cuPointerGetAttributes" in (tree / f"lib/sluice/{abi}.so").read_bytes()
    assert (tree / f"libexec/sluice/probe/{abi}.so").exists()


def test_glibc_2_17_binds_every_symbol(build, tree, tmp_path):
    arch = build.arch or os.uname().machine
    [glibc] = REPOSITORY.glob(f"build-conda/gxx-impl-*-2.17/{arch}-conda-linux-gnu/sysroot/lib64")
    [libgcc] = glibc.parents[2].glob(f"lib/gcc/{arch}-*/*/libgcc_s.so.1")
    # As a command, that loader gets a PIE's copy relocations wrong. So it becomes the interpreter.
    tool = tree / "libexec/sluice/sluice-tool"
    loader = re.search(r"interpreter: (.*)\]", output_of("readelf", "-l", tool))[1].encode()
    (tmp_path / "loader").symlink_to(glibc / "ld-2.17.so")
    copy = Path(shutil.copy(tool, tmp_path))
    copy.write_bytes(tool.read_bytes().replace(loader, b"loader".ljust(len(loader), b"\0"), 1))

    libraries = [build.libsluice, *(tree / f"lib/sluice/{abi}.so" for abi in ABIS)]
    env = {
        "LD_PRELOAD": ":".join(map(str, libraries)),
        "LD_LIBRARY_PATH": f"{glibc}:{libgcc.parent}",
        "LD_BIND_NOW": "1",
    }
    command = [copy, "run", build.wrapper, tool.parent, build.libsluice, "", "options"]
    if build.arch:
        command.insert(0, f"qemu-{arch}")
        env = {"QEMU_SET_ENV": ",".join(f"{name}={value}" for name, value in env.items())}
    result = execute(command, env=env, cwd=tmp_path).check()
    assert result.stderr == "" and str(tree / "etc/sluice.conf") in result.stdout, result


def test_it_rescues_a_job_from_any_folder(mpi, build, tree, tmp_path):
    moved = shutil.copytree(tree, tmp_path / "Jo's own tools")
    job = [mpi.compile(SEND), "10000"]
    transport = Transport(1000)
    mpi.run(job, sluice=False, transport=transport).check_failure("transport: refused")

    # The emulator hands its environment on, though the host's loader grumbles at it.
    emulator = [f"qemu-{build.arch}", "-L", build.foreign_root] if build.arch else []
    if build.arch:
        tool = moved / "libexec/sluice/sluice-tool"
        words = shlex.join(map(str, [*emulator, tool.rename(tool.with_suffix(".foreign"))]))
        tool.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        tool.chmod(0o755)
    sluice = [moved / "bin/sluice", "--limit=1000", "--log"]
    env = mpi.environment | transport.environment(judge_room=True, report=tmp_path / "report")
    ranks = ["env", f"LD_PRELOAD={mpi.transport_library}", *sluice, *emulator, *job]
    result = execute([*mpi.launcher, "-n", "2", *ranks], env=env).check()
    assert "MPI_Send: split 10000 bytes" in result.stderr, result
