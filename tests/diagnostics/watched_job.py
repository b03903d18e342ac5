"""A job that is started by the `sluice` command, and looked at while it runs."""

import contextlib
import os
import signal
import subprocess
import time

from harness import execute


class WatchedJob:
    def __init__(self, mpi, words, ranks, folder, env=None, transport=None, prefix=()):
        preload = [transport.library or mpi.transport_library] if transport else []
        preload += [mpi.yield_library] if mpi.family in ("mpich", "mvapich") else []
        rank = ["env", f"LD_PRELOAD={':'.join(map(str, [mpi.build.libsluice, *preload]))}", *words]
        settings = {name: text for name, text in os.environ.items() if "SLUICE_" not in name}
        settings |= mpi.environment | {"XDG_CONFIG_HOME": str(folder), "HOME": str(folder)}
        if transport:
            settings |= transport.environment(judge_room=False, report=folder / "traffic")
        self.wrapper, self.folder = mpi.build.wrapper, folder
        (folder / "started").unlink(missing_ok=True)
        self.process = subprocess.Popen(
            [*prefix, self.wrapper, *mpi.launcher, "-n", str(ranks), *rank],
            env=settings | (env or {}),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if not self.process.stderr.closed:
            self.end()

    def where(self, *options):
        return execute([self.wrapper, "where", f"--pid={self.process.pid}", *options]).stdout

    def answers_until(self, is_final, patience=90):
        """All that `sluice where` says, up to the first answer that satisfies `is_final`."""
        answers, deadline = [], time.monotonic() + patience
        while not (answers and is_final(answers[-1])):
            assert time.monotonic() < deadline and self.process.poll() is None, answers[-1:]
            if (self.folder / "started").exists():
                answers.append(self.where())
            else:
                time.sleep(0.05)
        return answers

    def last_word(self):
        """Reads the standard error to its end, which comes when the watcher has had its say."""
        lines = self.process.communicate(timeout=90)[1].replace("\0", "").splitlines()
        return "\n".join(line for line in lines if line.startswith("sluice: "))

    def end(self):
        """As a time limit does, with a signal to the whole group."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGTERM)
        return self.last_word()
