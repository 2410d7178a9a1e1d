"""A real app server in a process of its own."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def serving(folder, *arguments, offline=True):
    """Run Python with these arguments in `folder`, until the block ends. Gives its `url`, `log` file and `pid`."""
    log, scratch = folder / "server.log", folder / "tmp"
    scratch.mkdir()
    env = os.environ | {"TMPDIR": str(scratch), "HF_HUB_OFFLINE": str(int(offline))}
    with log.open("w") as sink:
        server = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, env=env, stdout=sink, stderr=sink)
    try:
        deadline = time.monotonic() + 120
        while not (found := re.search(r"Serving .* at (http\S+)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.1)
        yield SimpleNamespace(url=found[1], log=log, pid=server.pid)
    finally:
        server.terminate()
        server.wait(30)
    assert not list(scratch.glob("newsclf-app-*")), "uploads outlived the server"
