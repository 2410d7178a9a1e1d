"""The files of a Space: the template in space/, with this package's source and pinned requirements."""

import sys

from huggingface_hub import SpaceCard

from newsclf.bundled import bundled
from newsclf.exporting.bundle import REQUIREMENTS, needed_packages, package_source, pinned
from newsclf.hub.repository import Files
from newsclf.saved.config import ModelConfig
from newsclf.saved.folder import CARD

PACKAGE_MARK = "newsclf/__init__.py"
APP = "app.py"


def is_space_file(path: str) -> bool:
    return path in (CARD, APP, REQUIREMENTS) or path.startswith("newsclf/")


def space_files(config: ModelConfig, repo: str, revision: str) -> Files:
    template = bundled("space")
    card = SpaceCard.load(template / CARD)
    card.data.title, card.data.models = repo.split("/")[1], [repo]
    card.data.python_version = f"{sys.version_info.major}.{sys.version_info.minor}"  # which the pins are known to suit
    # A new model then changes a file here too, and only a new commit makes a Space restart.
    card.text += f"\nDeployed with `{repo}` at commit `{revision}`.\n"
    # A Space installs the Gradio that its card names, so the versions of Gradio's own dependencies are left to it.
    requirements = pinned({*needed_packages(template, config)} - {"gradio"}) + f"gradio=={card.data.sdk_version}\n"
    return {CARD: str(card).encode(), APP: template / APP, REQUIREMENTS: requirements.encode(), **package_source()}
