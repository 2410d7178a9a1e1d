"""The files of a Space: the template in space/, and this package's source, since PyPI does not have it."""

from pathlib import Path

from huggingface_hub import SpaceCard

from newsclf.bundled import bundled
from newsclf.hub.repository import Files
from newsclf.saved.config import ModelConfig
from newsclf.saved.folder import CARD

PACKAGE = Path(__file__).parents[1]
PACKAGE_MARK = "newsclf/__init__.py"
APP, REQUIREMENTS, TORCH_REQUIREMENTS = "app.py", "requirements.txt", "requirements-torch.txt"


def is_space_file(path: str) -> bool:
    return path in (CARD, APP, REQUIREMENTS) or path.startswith("newsclf/")


def space_files(config: ModelConfig, repo: str, revision: str) -> Files:
    template = bundled("space")
    card = SpaceCard.load(template / CARD)
    card.data.title, card.data.models = repo.split("/")[1], [repo]
    # A new model then changes a file here too, and only a new commit makes a Space restart.
    card.text += f"\nDeployed with `{repo}` at commit `{revision}`.\n"
    lists = [REQUIREMENTS, TORCH_REQUIREMENTS] if config.needs_torch else [REQUIREMENTS]
    return {
        CARD: str(card).encode(),
        APP: template / APP,
        REQUIREMENTS: b"".join((template / name).read_bytes() for name in lists),
        **_package_source(),
    }


def _package_source() -> Files:
    """Without caches, and without the bundled folders, whose sample is some models' training text."""
    paths = (path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*")) if path.is_file())
    return {
        f"newsclf/{path.as_posix()}": PACKAGE / path
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
        and not (path.parts[0] == "bundled" and len(path.parts) > 2)
    }
