"""What the workers are told."""

from dataclasses import dataclass, field
from pathlib import Path

HOST, PORT = "127.0.0.1", 8000
KEY_VARIABLE = "NEWSCLF_API_KEY"
MAX_BODY, MAX_BATCH, MAX_QUEUE = 4_000_000, 1024, 512


@dataclass(frozen=True)
class Settings:
    name: str  # of the model, as the user gave it
    path: Path
    api_key: str | None = field(repr=False)
    workers: int
    max_body: int  # bytes in a request
    max_batch: int  # texts in a request
    max_queue: int  # requests that one worker holds
    log_level: int
    threshold: float | None  # below which `fallback` is asked
    fallback: str | None
    fallback_labels: dict[str, str]
