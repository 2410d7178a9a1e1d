"""Sharing work that releases the GIL among the cores."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
# In cgroups v2, then v1: microseconds of CPU time a period ("max" or -1 for no limit), and the period.
QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


@cache
def cpu_quota() -> int | None:
    """How many cores' time a container may use, if that is limited. It sees all its host's cores regardless."""
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def usable_cores() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so, as Ray and torchrun do."""
    cores = os.process_cpu_count() or 1
    cores = min(cores, cpu_quota() or cores)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def on_all_cores[Job, Result](function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    workers = min(len(jobs), usable_cores()) if len(jobs) > 1 else 1
    if workers == 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(workers) as pool:  # made for this call, so that a fork inherits no dead threads
        return list(pool.map(function, jobs))
