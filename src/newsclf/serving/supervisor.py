"""Opening the port, and keeping a worker process running on each core."""

import ipaddress
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress

from newsclf.console import logger, note
from newsclf.cores import usable_cores
from newsclf.errors import NewsclfError
from newsclf.saved.folder import open_folder
from newsclf.serving.settings import HOST, KEY_VARIABLE, MAX_BATCH, MAX_BODY, MAX_QUEUE, PORT, Settings

WORKER = "from newsclf.serving.worker import main; main()"


class Service:
    """A service that is running at `url`, until `close` or the end of the program."""

    def __init__(self, listener: socket.socket, settings: Settings) -> None:
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._listener, self._settings = listener, settings
        self._metrics = tempfile.TemporaryDirectory(prefix="newsclf-metrics-", ignore_cleanup_errors=True)
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._failure: NewsclfError | None = None
        self._workers: list[subprocess.Popen] = []
        try:
            self._workers += (self._start_worker() for _ in range(settings.workers))
            for worker in self._workers:
                _wait_until_ready(worker)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._replace_dead_workers, daemon=True).start()

    def __repr__(self) -> str:
        return f"<Service: {self._settings.name} at {self.url}>"

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self) -> None:
        """Serve until Ctrl+C or SIGTERM, then close."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            note(f"Serving {self._settings.name} at {self.url} (/docs describes it, and Ctrl+C stops it).")
            self._stopping.wait()
        self.close()
        if self._failure:
            raise self._failure

    def close(self) -> None:
        """Take no more connections, and finish the requests under way."""
        self._stopping.set()
        with self._lock:
            self._listener.close()
            for worker in self._workers:
                with suppress(OSError, ValueError):  # it has stopped already
                    worker.stdin.write(b"\n")  # type: ignore[union-attr]
            for worker in self._workers:
                with worker:  # closes its pipes, and waits
                    pass
            self._metrics.cleanup()

    def _start_worker(self) -> subprocess.Popen:
        """Not with `multiprocessing`, which would run the caller's script again in each worker."""
        variables = {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "PROMETHEUS_MULTIPROC_DIR": self._metrics.name,
            "OMP_NUM_THREADS": str(max(1, usable_cores() // self._settings.workers)),
        }
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", WORKER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            pass_fds=[] if sys.platform == "win32" else [self._listener.fileno()],
            start_new_session=True,  # so that Ctrl+C reaches this process alone
        )
        handle: int | bytes = self._listener.fileno()
        if sys.platform == "win32":
            handle = self._listener.share(worker.pid)
        worker.stdin.write(pickle.dumps((self._settings, handle)))  # type: ignore[union-attr]
        return worker

    def _replace_dead_workers(self) -> None:
        while not self._stopping.wait(1):
            with self._lock:
                for place, worker in enumerate(self._workers):
                    if worker.poll() is None or self._stopping.is_set():
                        continue
                    logger.warning(f"A worker stopped with status {worker.returncode}. Starting another.")
                    try:
                        self._workers[place] = self._start_worker()
                        _wait_until_ready(self._workers[place])
                    except (NewsclfError, OSError) as error:
                        self._failure = NewsclfError(f"A worker could not be replaced. {error}")
                        self._stopping.set()
        self.close()


def serve(
    model: str | os.PathLike,
    *,
    threshold: float | None = None,
    fallback: str | os.PathLike | None = None,
    fallback_labels: Mapping[str, str] | None = None,
    host: str = HOST,
    port: int = PORT,
    api_key: str | None = None,
    workers: int | None = None,
    max_body: int = MAX_BODY,
    max_batch: int = MAX_BATCH,
    max_queue: int = MAX_QUEUE,
) -> Service:
    """Start serving a model over HTTP, and return once it answers.

    Args:
        model: A model folder, which is opened again whenever it changes, or a Hub model id.
        threshold, fallback, fallback_labels: A slower model for unsure texts, as in `predict`. It is opened once.
        host: The address to listen on. Any but loopback needs a key.
        port: 0 takes any free one.
        api_key: What clients must send as a bearer token. By default, the variable NEWSCLF_API_KEY.
        workers: Processes. By default one for each core, or one in all with a fallback or a model that runs in torch.
        max_body: The most bytes in a request.
        max_batch: The most texts in a request.
        max_queue: The most requests that a worker holds before it refuses more.
    """
    limits = {"max_body": max_body, "max_batch": max_batch, "max_queue": max_queue}
    for name, value in (limits | {"workers": workers}).items():
        if value is not None and value < 1:
            raise NewsclfError(f"{name} is {value}. Expected 1 or more.")
    api_key = (api_key or os.environ.get(KEY_VARIABLE, "")).strip() or None
    if (threshold is None) != (fallback is None) or (fallback_labels and fallback is None):
        raise NewsclfError(
            "Give --threshold and --fallback together. To withhold unsure labels, send a threshold in the request."
        )
    model, fallback = getattr(model, "path", model), getattr(fallback, "path", fallback)  # a Classifier's folder
    folder = open_folder(model)
    needs_torch = folder.config.needs_torch or fallback is not None  # torch shares one batch among the cores itself
    workers = workers or (1 if needs_torch else usable_cores())
    settings = Settings(
        folder.name,
        folder.path,
        api_key,
        workers,
        log_level=logger.getEffectiveLevel(),
        threshold=threshold,
        fallback=None if fallback is None else os.fspath(fallback),
        fallback_labels=dict(fallback_labels or {}),
        **limits,
    )
    return Service(_listen(host, port, api_key), settings)


def _wait_until_ready(worker: subprocess.Popen) -> None:
    """A worker prints an empty line when it is ready, or else what is wrong."""
    line = worker.stdout.readline().decode()  # type: ignore[union-attr]
    if line != "\n":
        raise NewsclfError(line.strip() or f"A worker stopped with status {worker.wait()} as it started.")


def _listen(host: str, port: int, api_key: str | None) -> socket.socket:
    if not 0 <= port <= 65535:
        raise NewsclfError(f"port is {port}. Expected a number from 0 to 65535.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4, if there are both
        if not (api_key or ipaddress.ip_address(address[0]).is_loopback):
            raise NewsclfError(
                f"Other machines can reach {host}, so the service needs a key. Set {KEY_VARIABLE} to a long secret."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise NewsclfError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits for its headers' ACK
    return listener
