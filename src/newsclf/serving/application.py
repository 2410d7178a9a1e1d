"""The ASGI application: who may ask, how much, and the routes."""

import asyncio
import hmac
import re
import time
from typing import Any

from fastapi import FastAPI, Request, Response, Security
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from newsclf.saved.folder import TOKENIZER_CONFIG
from newsclf.serving import metrics
from newsclf.serving.batcher import Batcher
from newsclf.serving.model import LiveModel
from newsclf.serving.protocols import ENDPOINTS, Endpoint, Error, Job, Refusal
from newsclf.serving.settings import KEY_VARIABLE, Settings
from newsclf.version import __version__

OPEN_PATHS = re.compile(r"/(health|docs|openapi\.json|static-offline-docs/[\w.-]+)")  # nothing of the model's
LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)
UPLOAD_SECONDS = 30
REFUSAL_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 429: [(b"retry-after", b"1")]}


class Application:
    """Answers requests to classify itself, since FastAPI's handling of one takes longer than the model does."""

    def __init__(self, model: LiveModel, settings: Settings) -> None:
        self._settings, self._batcher, self._api = settings, Batcher(model), _api(model, settings)
        self._key = settings.api_key and settings.api_key.encode()
        self._held = 0  # requests between their first bytes and their reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        try:
            self._check_access(scope["path"], headers)
            if scope["method"] != "POST" or scope["path"] not in ENDPOINTS:
                return await self._api(scope, receive, send)
            self._check_size(int(headers.get(b"content-length", 0)))
            status, reply = 200, await self._answer(ENDPOINTS[scope["path"]], receive)
        except Refusal as refusal:
            metrics.FAILURES.labels(refusal.reason).inc()
            status, reply = refusal.status, refusal.to_json()
        body = reply.encode()
        sent = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": sent + REFUSAL_HEADERS.get(status, [])})
        return await send({"type": "http.response.body", "body": body})

    def _check_access(self, path: str, headers: dict[bytes, bytes]) -> None:
        if self._key:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            has_key = scheme.lower() == b"bearer" and hmac.compare_digest(key, self._key)
            if not (has_key or OPEN_PATHS.fullmatch(path)):
                raise Refusal(401, "unauthorized", "Send the service's key in the header 'Authorization: Bearer KEY'.")
        elif not LOOPBACK_HOST.fullmatch(headers.get(b"host", b"localhost")):  # a web page's DNS rebinding, or a proxy
            message = f"With no key, the service answers only as localhost. Start it with {KEY_VARIABLE} set."
            raise Refusal(403, "unauthorized", message)

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body:
            message = f"The body is over {self._settings.max_body:,} bytes. Send less, or raise --max-body."
            raise Refusal(413, "body_size", message)

    async def _answer(self, endpoint: Endpoint, receive: Receive) -> str:
        started, first = time.perf_counter(), await receive()
        if self._held >= self._settings.max_queue:
            raise Refusal(429, "overloaded", "Model is overloaded. Try again shortly.")
        self._held += 1
        try:
            body = await self._whole_body(first, receive)
            job = _parse(endpoint, body)
            count, limit = len(job.texts), self._settings.max_batch
            metrics.REQUESTS_BY[count != 1].inc()
            if count > limit:
                message = f"The batch has {count:,} texts; the limit is {limit:,}. Send fewer, or raise --max-batch."
                raise Refusal(413, "batch_size", message)
            reply = await self._batcher.submit(job, len(body))
        finally:
            self._held -= 1
        metrics.SUCCESSES_BY[count != 1].inc()
        metrics.DURATION.observe(time.perf_counter() - started)
        return reply

    async def _whole_body(self, message: Any, receive: Receive) -> bytes:
        chunks = [message.get("body", b"")]
        self._check_size(size := len(chunks[0]))  # a chunked body states no length
        if message.get("more_body"):
            try:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    while message.get("more_body"):
                        chunks.append((message := await receive()).get("body", b""))
                        self._check_size(size := size + len(chunks[-1]))
            except TimeoutError:
                raise Refusal(408, "timeout", f"The body took over {UPLOAD_SECONDS} seconds to arrive.") from None
        return b"".join(chunks)


def _parse(endpoint: Endpoint, body: bytes) -> Job:
    try:
        return endpoint.job(endpoint.request.model_validate_json(body))
    except ValidationError as error:
        problem, fields = error.errors(include_input=False)[0], endpoint.request.model_fields
    if problem["type"] == "json_invalid":
        raise Refusal(400, "validation", f"{problem['msg']}.")
    name = str(problem["loc"][0]) if problem["loc"] else next(iter(fields))
    if name not in fields:
        raise Refusal(422, "validation", f"There is no field '{name[:60]}'. The fields are: {', '.join(fields)}.")
    raise Refusal(422, "validation", f"Expected a JSON object whose '{name}' is {fields[name].description}.")


def _api(model: LiveModel, settings: Settings) -> FastAPI:
    """The other routes, and the OpenAPI description of all."""
    api = FastAPIOffline(title="newsclf", version=__version__, redoc_url=None)
    keyed = [Security(HTTPBearer(auto_error=False))] if settings.api_key else []  # gives /docs its Authorize button
    errors: dict[int | str, Any] = {"4XX": {"model": Error, "description": "A refusal"}}
    for path, endpoint in ENDPOINTS.items():
        api.post(path, response_model=endpoint.reply, responses=errors, dependencies=keyed)(endpoint.job)

    @api.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        reply = Refusal(error.status_code, "route", f"{error.detail}. /docs lists the routes.").to_json()
        return Response(reply, error.status_code, error.headers, "application/json")

    @api.get("/health", response_class=Response)
    @api.get("/", include_in_schema=False)
    async def health() -> Response:
        """An empty reply, with status 200."""
        return Response()

    @api.get("/info", dependencies=keyed)
    async def info() -> dict[str, Any]:
        """The model and the limits, under Text Embeddings Inference's names."""
        classifier, sha, _ = model.current
        config, labels = classifier.folder.config, classifier.folder.config.label_keys()
        longest = classifier.folder.read_json(TOKENIZER_CONFIG).get("model_max_length")
        return {
            "model_id": settings.name,
            "model_sha": sha,
            "model_dtype": "float32",
            "model_type": {"classifier": {key: labels[key] for key in ("id2label", "label2id")}},
            "model_kind": config.kind,
            "multi_label": classifier.multi_label,
            "max_concurrent_requests": settings.max_queue * settings.workers,
            "max_input_length": longest,
            "max_batch_tokens": longest and longest * settings.max_batch,
            "max_batch_requests": None,
            "max_client_batch_size": settings.max_batch,
            "max_body_bytes": settings.max_body,
            "auto_truncate": True,
            "tokenization_workers": settings.workers,
            "version": __version__,
        }

    @api.get("/metrics", response_class=Response, dependencies=keyed)
    def prometheus_metrics() -> Response:
        """Counts of requests, labels and novel texts, in Prometheus's text format."""
        return Response(metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return api
