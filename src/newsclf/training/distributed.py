"""The processes that `torchrun` or `accelerate launch` starts for one run. The leader alone writes and speaks."""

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


def size() -> int:
    """A cluster may set WORLD_SIZE for a whole job. LOCAL_RANK comes only from a launcher."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if size() > 1 else 0


def leads() -> bool:
    return rank() == 0


@dataclass(frozen=True)
class Team:
    store: Any = None  # the launcher's key-value store, on which a wait has no time limit; None for a lone process

    def tell(self, key: str, value: Any) -> None:
        if self.store:
            self.store.set(key, json.dumps(value))

    def hear(self, key: str) -> Any:
        while not self.store.check([key]):
            if self.store.add("failed", 0):
                raise NewsclfError("Another process of this run failed.")
            time.sleep(POLL_SECONDS)
        return json.loads(self.store.get(key))


@contextmanager
def joined() -> Iterator[Team]:
    """The first process to meet a user's error reports it. The others end without a word."""
    if size() == 1:
        yield Team()
        return
    from torch import distributed

    attempt = f"newsclf/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_runs)}"
    store = distributed.PrefixStore(attempt, next(distributed.rendezvous("env://"))[0])
    try:
        with silenced(not leads()):
            yield Team(store)
    except Exception as error:
        reportable = isinstance(error, NewsclfError | OSError)
        if store.add("failed", int(reportable)) == reportable:
            raise
        time.sleep(GRACE_SECONDS)  # a launcher kills every process once one has ended, even the one that reports
        raise SystemExit(2) from None
    if distributed.is_initialized():
        distributed.destroy_process_group()
