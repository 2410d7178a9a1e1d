"""The one error that users are meant to read."""

import difflib
import importlib.util
from collections.abc import Iterable


class NewsclfError(ValueError):
    """A mistake the user can fix. The message says what was found, where, and the fix."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them all when none is near."""
    choices = list(choices)
    nearest = [choice for choice in choices if choice.lower() == word.lower()] or difflib.get_close_matches(
        word, choices
    )
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."


def require(module: str, extra: str) -> None:
    """Stop with the install command when an optional dependency is missing."""
    if importlib.util.find_spec(module) is None:
        raise NewsclfError(f"This needs {module}. In your newsclf checkout, run: pip install '.[{extra}]'")
