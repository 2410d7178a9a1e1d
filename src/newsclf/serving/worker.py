"""One process of the service. It stops when its standard input has a line or ends, so it never outlives its parent."""

import gc
import os
import pickle
import socket
import sys
import threading

import uvicorn

from newsclf.console import logger
from newsclf.errors import NewsclfError
from newsclf.serving.application import Application
from newsclf.serving.model import LiveModel

IDLE_SECONDS = 75  # longer than a load balancer's usual 60, so that it is the balancer that closes a connection
GRACE_SECONDS = 120


def main() -> None:
    pipe = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what a library prints stays out of the pipe
    orders = os.fdopen(0, "rb", buffering=0)
    settings, handle = pickle.load(orders)
    if sys.platform == "win32":
        listener = socket.fromshare(handle)
    else:
        listener = socket.socket(fileno=handle)
    logger.setLevel(settings.log_level)
    gc.freeze()  # the libraries' objects, which each collection would go through again
    try:
        model = LiveModel(settings)
    except NewsclfError as error:
        pipe.write(f"{error}\n".encode())
        return
    config = uvicorn.Config(
        Application(model, settings),
        workers=settings.workers,
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,  # a query string may hold text
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(config)

    def stop_when_told() -> None:
        orders.read(1)
        server.should_exit = True

    threading.Thread(target=stop_when_told, daemon=True).start()
    threading.Thread(target=model.follow, daemon=True).start()
    pipe.write(b"\n")
    server.run([listener])
