"""Files from the Hugging Face Hub: announced, cached, and quick to fail."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from newsclf.console import note, shows_bars
from newsclf.errors import NewsclfError

ANSWER_SECONDS = 8
ANNOUNCED_BYTES = 1_000_000


class HubUnavailable(NewsclfError):
    """The Hub did not answer, or does not offer what was asked for."""


def looks_like_hub_id(name: str) -> bool:
    """Whether a name that is not on disk could be `owner/repo`, rather than a mistyped path."""
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return "/" in name


def list_files(repo: str, *, repo_type: str = "model", revision: str | None = None) -> dict[str, int]:
    """A repo's files and their sizes. One request with no retries, so an unreachable Hub shows within seconds."""
    from huggingface_hub import HfApi, errors
    from huggingface_hub.utils import httpx

    try:
        info = HfApi().repo_info(
            repo, repo_type=repo_type, revision=revision, files_metadata=True, timeout=ANSWER_SECONDS
        )
    except errors.RevisionNotFoundError:
        raise HubUnavailable(f"The {repo_type} '{repo}' has no revision '{revision}'.") from None
    except errors.RepositoryNotFoundError:
        raise HubUnavailable(
            f"'{repo}' is not on disk, nor a {repo_type} on the Hub that you can read "
            "(a private one needs `hf auth login`)."
        ) from None
    except errors.HfHubHTTPError as error:
        raise HubUnavailable(
            f"'{repo}' is not on disk, and the Hub answered {error.response.status_code} for that {repo_type}."
        ) from None
    except (httpx.TransportError, errors.OfflineModeIsEnabled) as error:
        raise HubUnavailable(
            f"'{repo}' is not on disk, and the Hub cannot be reached to fetch it ({type(error).__name__})."
        ) from None
    return {file.rfilename: file.size or 0 for file in getattr(info, "siblings", None) or []}


def download(repo: str, patterns: Sequence[str], *, revision: str | None = None) -> Path:
    """The cached folder holding a model repo's matching files. Without the Hub, an earlier download serves."""
    from huggingface_hub import errors, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import httpx

    try:
        files = list_files(repo, revision=revision)
    except HubUnavailable as unavailable:
        try:
            return Path(snapshot_download(repo, revision=revision, allow_patterns=[*patterns], local_files_only=True))
        except errors.LocalEntryNotFoundError:
            raise unavailable from None
    missing_bytes = sum(
        size
        for name, size in files.items()
        if any(fnmatch(name, pattern) for pattern in patterns)
        and not isinstance(try_to_load_from_cache(repo, name, revision=revision), str)
    )
    large = missing_bytes >= ANNOUNCED_BYTES
    if large:
        note(f"Downloading {repo} ({missing_bytes / 1e6:,.0f} MB, once).")
    try:
        bars = None if large and shows_bars() else _no_bars()
        return Path(snapshot_download(repo, revision=revision, allow_patterns=[*patterns], tqdm_class=bars))
    except (httpx.HTTPError, errors.LocalEntryNotFoundError) as error:
        raise HubUnavailable(f"The download of '{repo}' failed ({type(error).__name__}). Try again.") from None


def _no_bars() -> type:
    from huggingface_hub.utils import tqdm

    return type(
        "NoBars", (tqdm,), {"__init__": lambda bar, *args, **kw: tqdm.__init__(bar, *args, **kw | {"disable": True})}
    )
