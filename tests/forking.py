"""The command line in real processes that a test may kill. They fork from one server, which has done the imports."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "newsclf.cli.main",
        "newsclf.training.building",
        "newsclf.training.neural.transformer",
        "newsclf.reports.report",
    ]
)


class Command:
    """`prepare` is a function to call first, in the new process."""

    def __init__(self, *arguments, env=None, prepare=None):
        self.logs, started = tempfile.TemporaryDirectory(), CONTEXT.Event()
        self.arguments = [*map(str, arguments)]
        self.process = CONTEXT.Process(
            target=_run, args=(self.arguments, env or {}, prepare, self.logs.name, started), daemon=True
        )
        self.process.start()
        assert started.wait(120)

    def signal(self, number):
        if self.process.is_alive():
            os.kill(self.process.pid, number)

    def wait(self):
        self.process.join(180)
        self.process.kill()
        with self.logs as folder:
            out, err = (Path(folder, name).read_text() for name in ("1", "2"))
        return subprocess.CompletedProcess(self.arguments, self.process.exitcode, out, err)


def _run(arguments, env, prepare, logs, started):
    import torch

    from newsclf.cli.main import main

    for stream in (1, 2):
        os.dup2(os.open(Path(logs, str(stream)), os.O_WRONLY | os.O_CREAT), stream)
    os.environ.update(env, OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits an ignored Ctrl-C
    sys.argv = ["newsclf", *arguments]
    if prepare:
        prepare()
    started.set()
    main()
