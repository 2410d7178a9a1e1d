"""Scoring the files of a folder on Ray Data. Workers read and score; the caller gets the batches back in order."""

import logging
import os
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from newsclf.cores import usable_cores
from newsclf.data.formats import folders
from newsclf.data.guessing.columns import find_text_columns
from newsclf.data.reading import open_source, read_batches
from newsclf.data.schema import Hints
from newsclf.errors import NewsclfError, require
from newsclf.inference.classifier import Classifier
from newsclf.inference.tables import Predicted, predicted, slices

BLOCK_BYTES = 16_000_000  # of results, sent back at a time
CONNECT_SECONDS = 5
# Without a dashboard this server holds only the usage statistics, and even when they are off it probes the metadata
# addresses of three clouds. Ray has no setting that leaves it out.
API_SERVER = "ray._private.node.Node.start_api_server"


def predicted_on_ray(
    classifier: Classifier, source: str, hints: Hints, text: Sequence[str] | None, options: dict[str, Any], address: str
) -> Iterator[Predicted]:
    """What `tables.predicted_batches` gives. A file is one task, and every worker must see it at the same path."""
    require("ray", "ray")
    opened = open_source(source, hints=hints) if Path(source).expanduser().exists() else None
    if opened is None or not opened.paths:
        raise NewsclfError(f"--ray reads a data file or a folder of them, and '{source}' is neither. Check --input.")
    files = [str(Path(str(path)).absolute()) for path in folders.parts(opened.paths[opened.held_out_split])]
    first = next(read_batches(source, hints=hints))
    columns = find_text_columns(first, given=text, remembered=classifier.schema.text_columns)
    if not len(first):
        yield predicted(classifier, first, columns, options)
        return
    with _connected(address) as ray:
        tasks = ray.data.from_items(files, override_num_blocks=len(files))
        tasks.context.execution_options.preserve_order = True
        tasks.context.target_max_block_size = BLOCK_BYTES
        tasks.context.enable_progress_bars = False
        cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
        model = ray.put(classifier)  # held here, so that a worker that is restarted can have it again
        results = tasks.map_batches(
            _Worker,
            fn_constructor_args=(lambda: ray.get(model), columns, hints, first.schema, options),
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=min(cores, len(files)), max_size=len(files)),
            batch_size=1,
            num_cpus=1,
        )
        for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
            for pickled in block["result"]:
                if isinstance(result := pickle.loads(pickled.as_buffer()), NewsclfError):
                    raise result
                yield result


class _Worker:
    """Made once in each process. Results are pickled so that Ray leaves the user's columns exactly as they are."""

    def __init__(
        self, fetch: Callable[[], Classifier], columns: list[str], hints: Hints, schema: Any, options: dict[str, Any]
    ) -> None:
        self.classifier, self.columns, self.hints, self.schema = fetch(), columns, hints, schema
        self.options = options

    def __call__(self, task: dict[str, np.ndarray]) -> Iterator[pa.Table]:
        try:
            batches = filter(len, folders.read_paths([*map(Path, task["item"])], self.hints, self.schema))
            for batch in slices(self.classifier, batches, self.options):
                yield _row(predicted(self.classifier, batch, self.columns, self.options))
        except NewsclfError as error:
            missing = not all(Path(path).exists() for path in task["item"])
            advice = f"A Ray worker cannot see {task['item'][0]}. Put the input on a disk that every machine shares."
            yield _row(NewsclfError(advice) if missing else error)


def _row(result: Any) -> pa.Table:
    return pa.table({"result": pa.array([pickle.dumps(result)], pa.large_binary())})


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # or Ray's core logs an error about Ray Data's own actors
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray's ports on loopback
    elif address != "auto":
        _check_reachable(address)
    import ray
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    own: dict[str, Any] = {"num_cpus": usable_cores(), "include_dashboard": False} if address == "local" else {}
    try:
        with patch(API_SERVER):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise NewsclfError(f"Cannot use Ray at '{address}': {error}") from None
    try:
        yield ray
    except ray.exceptions.RayError as error:
        reason = str(error).strip().splitlines()[-1]
        raise NewsclfError(f"A Ray worker failed ({reason}). Every machine needs this version of newsclf.") from None
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would retry for many minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdigit() or int(port) > 65535:
        raise NewsclfError(f"--ray is '{address}'. Expected local, auto, or the head's HOST:PORT, such as head:6379.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except OSError as error:
        raise NewsclfError(f"No Ray cluster answers at {address} ({error}). Start one, or use --ray local.") from None
