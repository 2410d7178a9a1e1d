"""The repository's top-level folders that the wheel carries."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """The wheel's copy of a top-level folder, or the folder itself in an editable install."""
    here = Path(__file__).parent
    return here / folder if (here / folder).is_dir() else here.parents[2] / folder
