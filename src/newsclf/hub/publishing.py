"""`push`: every check that can be made beforehand, then the model, then its Space."""

import os
from dataclasses import dataclass

from huggingface_hub import get_token

from newsclf.console import logger, note
from newsclf.errors import NewsclfError
from newsclf.hub.repository import Files, Repository
from newsclf.hub.space import PACKAGE_MARK, is_space_file, space_files
from newsclf.inference.classifier import Classifier, load
from newsclf.reports.card import pointed_at, render_card
from newsclf.saved.folder import CARD, CODE_FILES, CODE_FOLDER, DATA_FILES, MODEL_FILES


@dataclass(frozen=True)
class Pushed:
    model_url: str
    revision: str  # the model repo's commit
    space_url: str | None = None


def push(model: str | os.PathLike, repo: str, *, space: str | None = None, public: bool = False) -> Pushed:
    """Publish a model in one commit, privately unless `public`. `space` names a Space to serve it from."""
    if get_token() is None:
        raise NewsclfError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN to a write token.")
    classifier = load(model)
    if classifier.folder.config.keeps_rare_text:
        logger.warning(
            "This model may hold words and phrases of single training texts, from which they could be pieced together. "
            "Before others can read it, train it again without training.keep_rare_text, and push that."
        )
    home = Repository(repo, "model", public=public)
    if not home.holds_our_model():
        home.refuse_to_replace(is_model_file)
    demo = Repository(space, "space", public=public) if space is not None else None
    if demo and PACKAGE_MARK not in demo.paths:
        demo.refuse_to_replace(is_space_file)

    revision = home.commit(model_files(classifier, home.id), is_model_file, f"Upload a {classifier.kind} classifier")
    if demo is None:
        return Pushed(home.url, revision)
    try:
        demo.commit(space_files(classifier.folder.config, home.id, revision), is_space_file, f"Serve {home.id}")
    except NewsclfError as error:
        raise NewsclfError(f"{error}\nThe model itself was pushed: {home.url}") from None
    if not public:
        note(
            "The model is private, so the Space needs a token to read it, and yours was not copied.\n"
            f"  1. Create a fine-grained token that may only read {home.id}: {home.api.endpoint}/settings/tokens\n"
            f"  2. Add it to the Space, once, as the secret HF_TOKEN: {demo.url}/settings"
        )
    return Pushed(home.url, revision, demo.url)


def is_model_file(path: str) -> bool:
    return path in MODEL_FILES


def model_files(classifier: Classifier, repo: str) -> Files:
    folder = classifier.path
    files: Files = {name: folder / name for name in DATA_FILES if (folder / name).is_file()}
    if classifier.folder.config.parts:
        # A model that was loaded from the Hub came without its code.
        files |= {name: (folder if (folder / name).is_file() else CODE_FOLDER) / name for name in CODE_FILES}
    card = (folder / CARD).read_text(encoding="utf-8") if CARD in files else str(render_card(classifier))
    return files | {CARD: pointed_at(card, repo).encode()}
