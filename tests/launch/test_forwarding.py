"""Sluice reaches a second host whose launcher agent clears the environment, and Slurm's tasks."""

import pytest
from harness import execute
from launching import HERE, UNATTACHED, assert_split, variables

SPLIT = ["--limit=1 KiB", "--log"]
LOSE_PRELOAD = ["/usr/bin/env", "-u", "LD_PRELOAD"]

# cat ends only when the wrapper's watcher has closed the pipe.
THROUGH_PIPE = ["sh", "-c", '"$@" 2>&1 | cat', "sh"]


class Cluster:
    """One MPI's launcher on the near host."""

    def __init__(self, hosts, mpi):
        self.hosts, self.mpi = hosts, mpi
        self.is_open_mpi = mpi.family == "openmpi"

    def on(self, host):
        return ["-host", host, "-n", "1"]

    def run(self, wrapper, *arguments, **env):
        agent = str(self.hosts.agent)
        env = self.mpi.environment | {"TMPDIR": str(self.hosts.local_folder)} | env
        if self.is_open_mpi:
            env |= {"OMPI_MCA_plm_rsh_agent": agent, "OMPI_MCA_pml": "ob1"}
            env |= {"PRTE_MCA_plm_ssh_agent": agent, "OMPI_MCA_btl": "tcp,self"}
            options = []
        else:
            env |= {"UCX_TLS": "tcp,self", "FI_PROVIDER": "tcp", "I_MPI_FABRICS": "ofi"}
            option = "-bootstrap" if self.mpi.family == "intel" else "-launcher"
            options = [option, "ssh", f"{option}-exec", agent]
        return execute(
            [*self.hosts.near, *wrapper, *self.mpi.launcher, *options, *arguments], env=env
        )

    def pair(self, *program, far=None):
        """The arguments for rank 0 on the near host and rank 1 on the far one."""
        if self.is_open_mpi:
            return [*self.on("near"), *program, ":", *self.on("far"), *(far or program)]
        return [
            "-hosts",
            "near,far",
            "-ppn",
            "1",
            "-n",
            "1",
            *program,
            ":",
            "-n",
            "1",
            *(far or program),
        ]


@pytest.fixture
def cluster(hosts, mpi):
    return Cluster(hosts, mpi)


def test_a_message_between_hosts_is_split(sluice, cluster, exchange):
    result = cluster.run([sluice, *SPLIT], *cluster.pair(exchange))
    assert_split(result)
    assert "rank 1 of 2 on far" in result.stdout


def ways_to_set_variables(cluster, folder):
    """The launcher's options and variables for each way of giving the ranks MINE=yes."""
    if not cluster.is_open_mpi:
        yield ["-genvnone", "-genv", "MINE", "yes"], {}
        yield ["-genvlist", "MINE"], {"MINE": "yes"}
        return
    parameters = folder / "parameters.conf"
    parameters.write_text("mca_base_env_list = MINE=yes\n")
    yield ["-x", "MINE=yes"], {}
    yield ["--mca", "mca_base_env_list", "MINE=yes"], {}
    yield [], {"OMPI_MCA_mca_base_env_list": "MINE=yes"}
    yield [], {"OMPI_MCA_mca_base_param_files": str(parameters)}


def test_the_users_own_forwarding_is_kept(sluice, build, cluster, tmp_path):
    expected = {"MINE": "yes", "SLUICE_LIMIT": "1 KiB", "SLUICE_NEW": "a,b;c"}
    expected |= {"LD_PRELOAD": str(build.libsluice), "PYTHONPATH": f"{build.folder}/python:/mine"}
    for options, env in ways_to_set_variables(cluster, tmp_path):
        env |= {"SLUICE_NEW": "a,b;c", "PYTHONPATH": "/mine"}
        result = cluster.run([sluice, *SPLIT], *options, *cluster.on("far"), "/usr/bin/env", **env)
        assert expected.items() <= variables(result.check().stdout).items(), result


def test_the_users_settings_file_reaches_the_other_host(sluice, cluster, exchange, tmp_path):
    (tmp_path / "sluice.conf").write_text("SLUICE_LIMIT=1k\nSLUICE_LOG=on\n")
    far = ["-genvnone"] * (not cluster.is_open_mpi) + ["-host", "far:2", "-n", "2", exchange]
    assert_split(cluster.run([sluice], *far, XDG_CONFIG_HOME=str(tmp_path)))


def test_the_module_turns_sluice_on_for_every_host(module, cluster, exchange, tmp_path):
    loaded = module("load sluice-on")
    (tmp_path / ".config").mkdir()
    (tmp_path / ".config/sluice.conf").write_text("SLUICE_LIMIT=1k\nSLUICE_LOG=on\n")
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": ""}
    own = ["-x", "HOME"] * cluster.is_open_mpi
    assert_split(cluster.run(loaded, *own, *cluster.pair(exchange), **home))
    must_be_told = cluster.is_open_mpi and cluster.mpi.version < (5,)
    far = [*["-x", "SLUICE_DISABLE"] * must_be_told, *cluster.on("far"), "/usr/bin/env"]
    serial = cluster.run(loaded, *far, SLUICE_DISABLE="1").check()
    found = variables(serial.stdout)
    assert serial.stderr == "" and found["SLUICE_DISABLE"] == "1"
    assert found["LD_PRELOAD"].count("libsluice.so") == 1 and "sluice/python" in found["PYTHONPATH"]


def test_a_preload_given_to_the_launcher_joins_sluice(sluice, build, cluster):
    if cluster.is_open_mpi:
        options = ["-x", "LD_PRELOAD=libm.so.6", "-x", "PYTHONPATH=/mine", "-x", "SLUICE_LIMIT=2k"]
    else:
        options = ["-genv", "LD_PRELOAD", "libm.so.6", "-genv", "SLUICE_LIMIT", "2k"]
        options += ["-env", "PYTHONPATH=/mine"]
    found = variables(cluster.run([sluice, *SPLIT], *options, *cluster.on("far"), "env").stdout)
    assert found["LD_PRELOAD"] == f"libm.so.6:{build.libsluice}"
    assert found["PYTHONPATH"] == f"{build.folder}/python:/mine"
    assert found["SLUICE_LIMIT"] == "2k"


def test_a_file_of_programs_is_covered(sluice, build, cluster, tmp_path):
    file = tmp_path / "programs"
    file.write_text(" ".join([*cluster.on("far"), "/usr/bin/printenv", "LD_PRELOAD\n"]))
    options = ["--app"] if cluster.is_open_mpi else ["-genvnone", "-configfile"]
    assert cluster.run([sluice], *options, file).check().stdout == f"{build.libsluice}\n"


def test_only_a_job_that_lost_the_preload_is_warned(sluice, cluster, exchange):
    for arguments, warnings in [
        ([*cluster.on("far"), exchange], 0),
        # Without a pause, bare MPICH over UCX's TCP can hang in Finalize.
        (cluster.pair(*LOSE_PRELOAD, exchange, "10000", "1"), 1),
    ]:
        result = cluster.run([*THROUGH_PIPE, sluice], *arguments)
        assert "on far" in result.stdout and result.stdout.count(UNATTACHED) == warnings, result


def test_a_host_that_lacks_sluice_still_runs_the_job(installed, cluster):
    here = cluster.hosts.local_folder / "here"
    execute([*cluster.hosts.near, "cp", "-rT", installed, here]).check()
    result = cluster.run([here / "bin/sluice"], *cluster.on("far"), "/bin/uname", "-n").check()
    assert result.stdout == "far\n" and "cannot be preloaded" in result.stderr, result


def test_a_rank_without_sluice_stops_the_job(sluice, cluster, exchange):
    """The set-up mistake: the preload is exported, and the launcher leaves it behind."""
    preloaded = [sluice, "--limit=1k", "--start-timeout=2s", exchange]
    result = cluster.run([], *cluster.pair(*preloaded, far=[exchange]))
    assert not result.timed_out and result.returncode != 0, result
    assert "rank 1 of 2" not in result.stdout
    assert "LD_PRELOAD" in "".join(result.sluice_lines), result


def srun_for(mpi):
    return ["srun", f"--mpi={'pmix' if mpi.family == 'openmpi' else 'pmi2'}", "-n", "2"]


@pytest.mark.parametrize(
    ("form", "env"),
    [
        ("sluice srun", {}),
        ("srun sluice", {}),
        ("sluice srun --export=NONE", {}),
        ("srun --export=NONE sluice", {}),
        ("sluice srun", {"SLURM_EXPORT_ENV": "NONE"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(value),
)
def test_slurm(sluice, slurm, mpi, exchange, form, env):
    words = {"sluice": [sluice, *SPLIT], "srun": srun_for(mpi)}
    command = [word for name in form.split() for word in words.get(name, [name])]
    with_home = ["/usr/bin/env", "HOME=/"]  # Open MPI 5 does not start without one.
    assert_split(execute([*slurm, *command, *with_home, exchange], env=env))


def test_only_a_slurm_job_that_lost_the_preload_is_warned(sluice, slurm, mpi, exchange, tmp_path):
    # The outer srun stands for a batch script: it runs on the allocation's one node.
    on_node = ["salloc", "--quiet", "-n", "2", "srun", "-n", "1", "--overlap"]
    elsewhere = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs tmpfs $TMPDIR && exec "$@"',
        "sh",
    ]
    for prefix, program, warnings in [
        (on_node, [exchange], 0),
        (on_node, [*LOSE_PRELOAD, exchange], 1),
        (elsewhere, [exchange], 0),
    ]:
        command = [*slurm, *prefix, *THROUGH_PIPE, sluice, *srun_for(mpi), "--overlap", *program]
        result = execute(command, env={"TMPDIR": str(tmp_path)})
        assert result.stdout.count(": 0 wrong") == 2, result
        assert result.stdout.count(UNATTACHED) == warnings, result
        assert not list(tmp_path.glob("sluice*"))


def test_a_task_that_cannot_see_sluice_still_runs(installed, slurm, tmp_path):
    """Pyxis starts a task, and any prolog of it, in a container that lacks the host's files."""
    script = f"""mount -t tmpfs tmpfs {tmp_path} && cp -r {installed} {tmp_path}/here &&
        exec {tmp_path}/here/bin/sluice srun /bin/echo ran"""
    result = execute([*slurm, "unshare", "--mount", "sh", "-c", script]).check()
    assert result.stdout == "ran\n" and "cannot be preloaded" in result.stderr, result


@pytest.mark.parametrize(
    ("options", "others_pass"),
    [
        (["--export=MINE=yes,LD_PRELOAD=libm.so.6"], False),
        (["--comment", "test", "-uJ", "env", "--export=MINE=yes,LD_PRELOAD=libm.so.6"], False),
        (["-p", "test", "--export", "ALL,MINE=yes,LD_PRELOAD=libm.so.6"], True),
    ],
)
def test_slurms_export_list_is_extended(sluice, build, slurm, options, others_pass):
    command = [*slurm, sluice, "--exclude=a,b", "srun", *options, "/usr/bin/env"]
    found = variables(execute(command, env={"OTHER": "yes"}).check().stdout)
    assert found["LD_PRELOAD"] == f"libm.so.6:{build.libsluice}"
    assert (found["MINE"], found["SLUICE_EXCLUDE"], "OTHER" in found) == ("yes", "a,b", others_pass)


def test_a_hang_on_two_hosts_is_one_report(sluice, cluster, mpi, tmp_path):
    program = mpi.compile(HERE.parent / "diagnostics/hangs.cpp")
    job = cluster.pair("env", f"STARTED={tmp_path}/started", program, "ring_of_sends")
    wrapper = [sluice, "--watchdog=1s", "--watchdog-abort"]
    result = cluster.run(wrapper, *job, HOME=str(tmp_path))
    result.check_failure("ranks 0-1 wait for each other in a circle")
    assert result.stderr.count("Where the job stands") == 1, result
