"""The process group that `torchrun` or `accelerate launch` starts. Only the main process, rank 0, writes and prints."""

import itertools
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from newsclf.console import silenced
from newsclf.errors import NewsclfError

POLL_SECONDS, GRACE_SECONDS = 0.05, 2
_runs = itertools.count()


def world_size() -> int:
    """A cluster may set WORLD_SIZE for a whole job, so it counts only with LOCAL_RANK, which a launcher sets."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if world_size() > 1 else 0


def is_main_process() -> bool:
    return rank() == 0


@dataclass(frozen=True)
class ProcessGroup:
    """Messages between ranks. They go through the launcher's key-value store, since a collective would time out."""

    store: Any = None  # None when there is one process

    def send(self, key: str, value: Any) -> None:
        if self.store:
            self.store.set(key, json.dumps(value))

    def receive(self, key: str) -> Any:
        while not self.store.check([key]):
            if self.store.add("failures", 0):  # adding 0 reads the counter
                raise NewsclfError("Another process of this run failed.")
            time.sleep(POLL_SECONDS)
        return json.loads(self.store.get(key))


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    """Join the other ranks. The first to meet a user's error reports it, and the rest exit silently."""
    if world_size() == 1:
        yield ProcessGroup()
        return
    from torch import distributed

    attempt = f"newsclf/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_runs)}"
    store = distributed.PrefixStore(attempt, next(distributed.rendezvous("env://"))[0])
    try:
        with silenced(not is_main_process()):
            yield ProcessGroup(store)
    except Exception as error:
        own = int(isinstance(error, NewsclfError | OSError))  # a crash is not counted: it may hide a user's error
        earlier_failures = store.add("failures", own) - own
        if not earlier_failures:
            raise
        time.sleep(GRACE_SECONDS)  # a launcher kills every rank once one has ended, even the one that reports
        raise SystemExit(2) from None
    if distributed.is_initialized():
        distributed.destroy_process_group()
