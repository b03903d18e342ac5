"""Two hosts made of namespaces and joined by a cable, and a Slurm cluster on the first."""

import contextlib
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import execute

ADDRESSES = {"near": "10.0.0.1", "far": "10.0.0.2"}

# Like ssh, it skips its options and the host, and runs the rest in a bare environment.
AGENT = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
shift
exec env -i PATH=/usr/bin:/bin HOME="$HOME" {enter} sh -c "$*"
"""

SLURM_CONFIGURATION = """
ClusterName=test
SlurmctldHost=near(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
ReturnToService=2
SlurmdParameters=config_overrides
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=near NodeAddr=127.0.0.1 CPUs=4
PartitionName=test Nodes=near Default=YES
"""


@dataclass(frozen=True)
class Hosts:
    """Commands that start with `near` run there. `local_folder` differs between the hosts."""

    near: list[str]
    agent: Path
    local_folder: Path


def _comes_to_print(command, line):
    for _ in range(300):
        if execute(command).stdout == line + "\n":
            return True
        time.sleep(0.1)
    return False


def obstacle():
    """Why no host can be made here, if so. Root in a plain container lacks the privileges."""
    trial = "mount -t sysfs sysfs /mnt && ip link add eth0 type veth peer name eth1"
    result = execute(["unshare", "--net", "--uts", "--mount", "sh", "-c", trial])
    return None if result.ok else result.stderr.strip()


def _enter(holder):
    return ["nsenter", f"--target={holder.pid}", "--net", "--uts", "--mount", "--wd=/"]


@contextlib.contextmanager
def _host(name, folder):
    """The namespaces last as long as a process that waits for its input to close."""
    script = f"""set -e
        hostname {name}
        mount --bind {folder}/hosts /etc/hosts
        mount -t sysfs sysfs {folder}/local
        mount --bind {folder}/local/class/net /sys/class/net
        mount --bind {folder}/local/devices/virtual/net /sys/devices/virtual/net
        mount -t tmpfs tmpfs /dev/shm
        mount -t tmpfs tmpfs {folder}/local
        ip link set lo up
        echo ready
        exec cat"""
    command = ["unshare", "--net", "--uts", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n", f"could not make the host {name}"
        yield holder


@contextlib.contextmanager
def two_hosts(folder):
    (folder / "local").mkdir()
    table = {"localhost": "127.0.0.1", **ADDRESSES}
    (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in table.items()))
    with _host("near", folder) as near, _host("far", folder) as far:
        cable = f"ip link add eth0 type veth peer name eth0 netns {far.pid}"
        execute([*_enter(near), *cable.split()]).check()
        for holder, address in zip((near, far), ADDRESSES.values()):
            script = f"ip address add {address}/24 dev eth0 && ip link set eth0 up"
            execute([*_enter(holder), "sh", "-c", script]).check()
        for holder in (near, far):
            state = [*_enter(holder), "cat", "/sys/class/net/eth0/operstate"]
            assert _comes_to_print(state, "up"), "the cable between the hosts stays down"
        agent = folder / "agent"
        agent.write_text(AGENT.format(enter=" ".join(_enter(far))))
        agent.chmod(0o755)
        yield Hosts(_enter(near), agent, folder / "local")


@contextlib.contextmanager
def slurm_cluster(hosts, folder):
    """Yields the prefix for Slurm's commands. Only its host can reach it, so it needs no keys."""
    configuration = folder / "slurm.conf"
    configuration.write_text(SLURM_CONFIGURATION.format(folder=folder))
    prefix = [*hosts.near, "env", f"SLURM_CONF={configuration}"]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for name in ("slurmctld", "slurmd"):
            daemon = subprocess.Popen([*prefix, f"/usr/sbin/{name}", "-D"], stderr=log)
            stack.callback(daemon.wait)
            stack.callback(daemon.kill)
        state = [*prefix, "sinfo", "--noheader", "--format=%t"]
        assert _comes_to_print(state, "idle"), (folder / "log").read_text()
        yield prefix
