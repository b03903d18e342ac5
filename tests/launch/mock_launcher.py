"""Plays a launcher that no one packages: mock_launcher.py KIND ARGUMENT...

Each kind works out the ranks' environment by that launcher's documented rules, and refuses an
option that it lacks. The real launcher in $REAL_LAUNCHER then starts real ranks with no more.
"""

import argparse
import fnmatch
import json
import os
import re
import shlex
import sys


def parse(words, *options):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-n", "-np", dest="ranks", default="1")
    for names, settings in options:
        parser.add_argument(*names.split(), **settings)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args(words)


ITEMS = {"dest": "items", "action": "append", "default": []}
FLAG = {"action": "store_true"}


def assignments(items):
    return dict(item.split("=", 1) for item in items)


def mpirun_rsh(words):
    job = parse(words, ("-hostfile", {}), ("-export", FLAG))
    if not job.hostfile and "=" not in job.command[0]:
        assert set(job.command[: int(job.ranks)]) == {"localhost"}, "a host for each rank"
        del job.command[: int(job.ranks)]
    given = {}
    while "=" in job.command[0]:
        [item] = shlex.split(job.command.pop(0))  # It passes through the remote shell.
        given = assignments([item]) | given
    return job, (dict(os.environ) if job.export else {}) | given


def jsrun(words):
    job = parse(words, ("-E --env", ITEMS))
    inherited = {name: text for name, text in os.environ.items() if name != "LD_PRELOAD"}
    env = inherited | assignments(job.items)
    parts = [env.get(name) for name in ("OMPI_LD_PRELOAD_PREPEND", "LD_PRELOAD")]
    return job, env | {"LD_PRELOAD": ":".join(filter(None, parts))}


def aprun(words):
    job = parse(words, ("-e --environment-override", ITEMS))
    return job, os.environ | assignments(job.items)


def mpiexec(words):
    listed = {"default": os.environ.get("PALS_ENVLIST")}
    job = parse(words, ("--env --genv", ITEMS), ("--envlist", listed), ("--envnone", FLAG))
    names = job.envlist.split(",") if job.envlist else [] if job.envnone else os.environ
    env = {name: os.environ[name] for name in names if name in os.environ}
    return job, env | assignments(job.items)


def flux(words):
    assert words[0] == "run"
    job = parse(words[1:], ("--env", ITEMS), ("--env-remove", ITEMS | {"type": "-{}".format}))

    def matching(pattern):
        regex = pattern.strip("/") if pattern[0] == "/" else fnmatch.translate(pattern)
        return {name: text for name, text in os.environ.items() if re.match(regex, name)}

    env = dict(os.environ)
    for rule in job.items:
        if rule[0] == "-":
            env = {name: env[name] for name in env.keys() - matching(rule[1:])}
        else:
            env = env | assignments([rule]) if "=" in rule else matching(rule) | env
    return job, env


def main():
    job, env = globals()[sys.argv[1]](sys.argv[2:])
    launcher, own_env = json.loads(os.environ["REAL_LAUNCHER"])
    settings = [f"{name}={text}" for name, text in env.items()]
    os.execve(launcher[0], [*launcher, "-n", job.ranks, "env", *settings, *job.command], own_env)


if __name__ == "__main__":
    main()
