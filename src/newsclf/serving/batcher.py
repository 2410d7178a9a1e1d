"""Dynamic batching: requests that wait at the same moment are scored together, and none waits for company."""

import asyncio
import traceback
from collections import deque
from itertools import islice
from typing import NamedTuple

from newsclf.console import logger
from newsclf.errors import NewsclfError
from newsclf.inference.predictions import classify
from newsclf.serving import metrics
from newsclf.serving.model import LiveModel, Loaded
from newsclf.serving.protocols import Job, Refusal, json_rows

MAX_REPLY_SCORES = 1_000_000  # texts times the labels of each: about 50 MB of JSON
# Work is counted in bytes of text for a compiled model. A batch holds this much, or else is a single request.
BATCH_WORK = 500_000
SCORE_WORK, TORCH_WORK = 10, 50  # for each label of each text; and how many times as much a byte is to torch


class Waiting(NamedTuple):
    job: Job
    work: int
    reply: asyncio.Future[str]


class Batcher:
    def __init__(self, model: LiveModel) -> None:
        self._model = model
        self._queue: deque[Waiting] = deque()
        self._task: asyncio.Task | None = None

    def submit(self, job: Job, size: int) -> asyncio.Future[str]:
        """The reply to come. `size` is the request's, in bytes."""
        model = self._model.current
        labels = len(model.classifier.labels)
        given = job.options.for_model(labels).get("top_k", 1)
        if len(job.texts) > (most := MAX_REPLY_SCORES // given):
            raise Refusal(413, "batch_size", f"With {given:,} labels a text, send at most {most:,} texts.")
        work = size * (TORCH_WORK if model.needs_torch else 1) + len(job.texts) * labels * SCORE_WORK
        reply = asyncio.get_running_loop().create_future()
        self._queue.append(Waiting(job, work, reply))
        self._task = self._task or asyncio.create_task(self._empty_queue())  # runs after the requests that are ready
        return reply

    async def _empty_queue(self) -> None:
        while self._queue:
            batch, model = self._next_batch(), self._model.current
            jobs = [waiting.job for waiting in batch]
            # A thread keeps /health and refusals quick meanwhile, but costs more than a compiled model's usual batch.
            if batch[0].work > BATCH_WORK or model.needs_torch:
                replies = await asyncio.to_thread(_answer, model, jobs)
            else:
                replies = _answer(model, jobs)
            for waiting, reply in zip(batch, replies, strict=True):
                if waiting.reply.cancelled():
                    continue
                if isinstance(reply, Refusal):
                    waiting.reply.set_exception(reply)
                else:
                    waiting.reply.set_result(reply)
            if self._queue:
                await asyncio.sleep(0)  # sends those replies
        self._task = None

    def _next_batch(self) -> list[Waiting]:
        """The oldest request, and as many with its options as fit."""
        batch, others = [self._queue.popleft()], []
        options, work = batch[0].job.options, batch[0].work
        while self._queue and work + self._queue[0].work <= BATCH_WORK:
            waiting = self._queue.popleft()
            if waiting.job.options == options:
                batch.append(waiting)
                work += waiting.work
            else:
                others.append(waiting)
        self._queue.extendleft(reversed(others))
        return batch


def _answer(model: Loaded, jobs: list[Job]) -> list[str | Refusal]:
    options = jobs[0].options
    keywords = options.for_model(len(model.classifier.labels))
    try:
        predictions = classify(
            model.classifier, [text for job in jobs for text in job.texts], fallback=model.fallback, **keywords
        )
        rows = iter(json_rows(predictions, options))
        metrics.record(predictions)
    except NewsclfError as error:
        return [Refusal(422, "validation", str(error)) for _ in jobs]
    except Exception as error:  # its message is left out, since it may quote a text
        logger.error(
            f"Scoring failed with {type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}"
        )
        return [Refusal(424, "inference", "Inference failed. The service's log says where.") for _ in jobs]
    return [job.reply % {"rows": ", ".join(islice(rows, len(job.texts))), "sha": model.sha} for job in jobs]
