"""One repo on the Hub, written in one commit, with each way of failing put in words."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors
from huggingface_hub.utils import disable_progress_bars, httpx, logging, validate_repo_id

from newsclf.console import note, shows_bars
from newsclf.downloads import ANSWER_SECONDS
from newsclf.errors import NewsclfError
from newsclf.saved.folder import CARD, CONFIG, holds_model

Files = dict[str, Path | bytes]
AGAIN = "Run the same command again: that is safe."
EXPOSED = {"public": "public", "protected": "protected, which leaves its app public"}
FIXES = {
    401: "The Hub does not accept your token. Run `hf auth login`, or set HF_TOKEN, which takes precedence.",
    402: "It needs a paid plan or more quota. `newsclf demo` serves the app on your own machine.",
    403: "Use a token with write access, and your own user name or an organisation that you may write to.",
    404: "Check the owner's name, and that your token may write there.",
    409: "A repo that your token cannot read has this name. Choose another name or token.",
}


class Repository:
    """Looks the repo up, and changes nothing until `commit`."""

    def __init__(self, name: str, repo_type: str, *, public: bool) -> None:
        self.api, self.repo_type, self.public = HfApi(), repo_type, public
        self.noun = "Space" if repo_type == "space" else repo_type
        self.id = name
        try:
            validate_repo_id(name)
        except errors.HFValidationError:
            raise NewsclfError(f"'{name}' cannot name a {self.noun} on the Hub. Write it as owner/name.") from None
        with self._explaining_failures():
            if "/" not in name:
                self.id = f"{self.api.whoami()['name']}/{name}"
            # `private` is true of a protected Space too, whose files are private but whose app is open to all.
            fields: Any = ["siblings", "private", *["visibility"] * (repo_type == "space")]
            try:
                found = self.api.repo_info(self.id, repo_type=repo_type, expand=fields, timeout=ANSWER_SECONDS)
                self.visibility = getattr(found, "visibility", None) or ("private" if found.private else "public")
                self.paths = {file.rfilename for file in getattr(found, "siblings", None) or []}
            except errors.RepositoryNotFoundError:
                self.visibility, self.paths = "absent", set()
        if self.visibility in EXPOSED and not public:
            raise NewsclfError(
                f"The {self.noun} '{self.id}' exists and is {EXPOSED[self.visibility]}, so nothing was pushed. "
                "Add --public to update it, or choose another name to stay private."
            )

    @property
    def url(self) -> str:
        return f"{self.api.endpoint}/{'spaces/' * (self.repo_type == 'space')}{self.id}"

    def holds_our_model(self) -> bool:
        if CONFIG not in self.paths:
            return False
        with self._explaining_failures(), tempfile.TemporaryDirectory() as scratch:
            return holds_model(Path(self.api.hf_hub_download(self.id, CONFIG, cache_dir=scratch)).parent)

    def refuse_to_replace(self, is_ours: Callable[[str], bool]) -> None:
        """For a repo that newsclf did not fill. A card alone is no obstacle: the Hub writes one into new repos."""
        if taken := sorted(filter(is_ours, self.paths - {CARD})):
            raise NewsclfError(
                f"The {self.noun} '{self.id}' holds files that newsclf did not push ({', '.join(taken[:3])}), "
                "so nothing was pushed. Choose another name."
            )

    def commit(self, files: Files, is_ours: Callable[[str], bool], message: str) -> str:
        """Write `files`, and remove any others of ours that an earlier push left. Returns the commit's hash."""
        added = [CommitOperationAdd(path, content) for path, content in files.items()]
        stale = [CommitOperationDelete(path) for path in sorted(filter(is_ours, self.paths - files.keys()))]
        with self._explaining_failures():
            if self.visibility == "absent":
                sdk = "gradio" if self.repo_type == "space" else None
                self.api.create_repo(self.id, repo_type=self.repo_type, private=not self.public, space_sdk=sdk)
            done = self.api.create_commit(self.id, [*added, *stale], repo_type=self.repo_type, commit_message=message)
            if self.visibility == "private" and self.public:
                self.api.update_repo_settings(self.id, repo_type=self.repo_type, private=False)
                note(f"The {self.noun} '{self.id}' was private. It is public now, with its earlier commits.")
        return done.oid

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        failed, verbosity = f"Could not push the {self.noun} '{self.id}'", logging.get_verbosity()
        logging.set_verbosity_error()  # the client logs each retry, and each commit that changes nothing
        try:
            with nullcontext() if shows_bars() else disable_progress_bars():
                yield
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            said = f" ({' '.join(error.server_message.split())})" if error.server_message else ""
            raise NewsclfError(f"{failed}: the Hub answered {status}{said}. {FIXES.get(status, AGAIN)}") from None
        except errors.OfflineModeIsEnabled:
            raise NewsclfError(f"{failed}: HF_HUB_OFFLINE is set. Unset it.") from None
        # A large file's upload fails as a RuntimeError, and a gateway's error page as broken JSON.
        except (httpx.TransportError, ConnectionError, RuntimeError, json.JSONDecodeError) as error:
            raise NewsclfError(f"{failed}: the connection to the Hub failed ({error}). {AGAIN}") from None
        except ValueError as error:  # such as a card whose metadata the Hub rejects
            raise NewsclfError(f"{failed}: {error}") from None
        finally:
            logging.set_verbosity(verbosity)
