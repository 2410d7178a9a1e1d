"""Files from the Hugging Face Hub: announced, cached, and quick to fail."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from newsclf.console import note, shows_bars
from newsclf.errors import NewsclfError

ANSWER_SECONDS = 8
ANNOUNCED_BYTES = 1_000_000
COMMIT = re.compile("[0-9a-f]{40}")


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
    from huggingface_hub import HfApi

    with _explaining_failures(repo, repo_type, revision):
        info = HfApi().repo_info(
            repo, repo_type=repo_type, revision=revision, files_metadata=True, timeout=ANSWER_SECONDS
        )
    return {file.rfilename: file.size or 0 for file in getattr(info, "siblings", None) or []}


def download(repo: str, patterns: Sequence[str], *, revision: str | None = None) -> Path:
    """The cached folder holding a model repo's matching files. Without the Hub, an earlier download serves."""
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    from_cache = partial(snapshot_download, repo, revision=revision, allow_patterns=[*patterns], local_files_only=True)
    if COMMIT.fullmatch(revision or ""):  # whose files never change, so there is nothing to ask the Hub
        with suppress(errors.CachedRepoTreeNotFoundError, OSError):
            get_cached_repo_tree(repo, revision=revision)  # without this listing, a part would pass for the whole
            return Path(from_cache())
    try:
        files = list_files(repo, revision=revision)
    except HubUnavailable as unavailable:
        try:
            return Path(from_cache())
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
    bars = nullcontext() if large and shows_bars() else disable_progress_bars()
    with bars, _explaining_failures(repo, "model", revision):
        return Path(snapshot_download(repo, revision=revision, allow_patterns=[*patterns]))


@contextmanager
def _explaining_failures(repo: str, repo_type: str, revision: str | None) -> Iterator[None]:
    from huggingface_hub import constants, errors
    from huggingface_hub.utils import httpx

    try:
        yield
    except errors.RevisionNotFoundError:
        raise HubUnavailable(f"The {repo_type} '{repo}' has no revision '{revision}'.") from None
    except errors.GatedRepoError:
        page = f"{constants.ENDPOINT}/{'datasets/' * (repo_type == 'dataset')}{repo}"
        raise HubUnavailable(
            f"The {repo_type} '{repo}' is gated. Ask for access at {page}, and log in with `hf auth login`."
        ) from None
    except errors.RepositoryNotFoundError:
        raise HubUnavailable(
            f"'{repo}' is not on disk, nor a {repo_type} on the Hub that you can read "
            "(a private one needs `hf auth login`)."
        ) from None
    except errors.HfHubHTTPError as error:
        raise HubUnavailable(
            f"'{repo}' is not on disk, and the Hub answered {error.response.status_code} for that {repo_type}."
        ) from None
    except (httpx.TransportError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError) as error:
        raise HubUnavailable(
            f"'{repo}' is not on disk, and the Hub cannot be reached to fetch it ({type(error).__name__})."
        ) from None
    except (RuntimeError, ConnectionError, TimeoutError) as error:  # from Xet, which carries the Hub's large files
        raise HubUnavailable(
            f"The download of '{repo}' failed ({error}). Try again. Behind a proxy, set HF_HUB_DISABLE_XET=1."
        ) from None
    except OSError as error:  # not the Hub's fault, so nothing should carry on without the files
        raise NewsclfError(
            f"The download of '{repo}' failed ({error}). Check that {constants.HF_HUB_CACHE} is writable and has room."
        ) from None
