"""Sharing work that releases the GIL among the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so, as Ray and torchrun do."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def on_all_cores(function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    workers = min(len(jobs), usable_cores()) if len(jobs) > 1 else 1
    if workers == 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(workers) as pool:  # made for this call, so that a fork inherits no dead threads
        return list(pool.map(function, jobs))
