"""A cluster of network namespaces, whose links are so slow that a few cores keep up with all hosts.
A collective then takes as long as its critical path, as it would on a real cluster.

Run as root: cluster.py HOSTS MEGABITS OPEN_MPI_LAUNCHER [ARGUMENT]...
"""

import os
import subprocess
import sys
from pathlib import Path

SUBNET = "10.78.0"
AGENT = Path("/run/netns/agent")


def command_for(hosts, megabits, *launch):
    """All that it makes ends with the command."""
    private = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return [*private, sys.executable, __file__, hosts, megabits, *launch]


def run(line):
    subprocess.run(line.split(), check=True)


def add_host(number, megabits):
    host = f"{SUBNET}.{number}"
    run(f"ip netns add {host}")
    run(f"ip link add to{number} mtu 9000 type veth peer name eth0 mtu 9000 netns {host}")
    run(f"ip link set to{number} master fabric up")
    run(f"ip -n {host} address add {host}/24 dev eth0")
    for device in ("lo", "eth0"):
        run(f"ip -n {host} link set {device} up")
    for end in (f"qdisc add dev to{number}", f"-n {host} qdisc add dev eth0"):
        run(f"tc {end} root tbf rate {megabits}mbit burst 16k limit 8m")
    return host


def main(hosts, megabits, launcher, *arguments):
    AGENT.parent.mkdir(exist_ok=True)
    run(f"mount -t tmpfs none {AGENT.parent}")
    run("ip link set lo up")
    run("ip link add fabric up type bridge")
    run(f"ip address add {SUBNET}.254/24 dev fabric")
    names = [add_host(number, megabits) for number in range(1, int(hosts) + 1)]
    AGENT.write_text(
        '#!/bin/sh\nhost=$1\nshift\nexec ip netns exec "$host" unshare --uts '
        'sh -c "hostname node${host##*.} && $*"\n'
    )
    AGENT.chmod(0o755)
    settings = {"plm_rsh_agent": AGENT, "plm_rsh_no_tree_spawn": 1, "routed": "direct"}
    settings |= {"pml": "ob1", "btl": "tcp,self", "osc": "pt2pt", "mpi_yield_when_idle": 1}
    words = [launcher, "--allow-run-as-root", "--host", ",".join(names), "-n", hosts]
    words += [str(word) for setting in settings.items() for word in ("--mca", *setting)]
    os.execvp(launcher, [*words, "--bind-to", "none", *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
