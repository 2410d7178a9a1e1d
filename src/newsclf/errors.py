"""The one error that users are meant to read."""

import difflib
import importlib.util
import shlex
from collections.abc import Collection


class NewsclfError(ValueError):
    """A mistake the user can fix. The message says what was found, where, and the fix."""


def is_interrupt(error: BaseException | None) -> bool:
    """A Ctrl-C that lands while a compiled kernel returns comes wrapped in one or more SystemErrors."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


def suggest(word: str, choices: Collection[str], otherwise: str = "", *, prefix: str = "") -> str:
    """A sentence that offers `prefix` and the nearest choice. When none is near: `otherwise`, or all the choices."""
    near = [choice for choice in choices if choice.lower() == word.lower()] or difflib.get_close_matches(word, choices)
    return f"Did you mean '{prefix}{near[0]}'?" if near else otherwise or f"Choose from: {', '.join(choices)}."


def require(module: str, extra: str) -> None:
    """Stop with the install command when an optional dependency is missing."""
    if importlib.util.find_spec(module) is None:
        elsewhere = shlex.join(_packages_of(extra) or [module])
        raise NewsclfError(
            f"This needs {module}. Run: pip install {elsewhere}\nOr, in a newsclf checkout: pip install '.[{extra}]'"
        )


def _packages_of(extra: str) -> list[str]:
    """An install from a wheel or a git URL has no checkout, and newsclf is not on PyPI to ask for by name."""
    from importlib import metadata

    try:
        lines = metadata.requires("newsclf") or []
    except metadata.PackageNotFoundError:  # a copy of the source, as in an exported service
        return []
    from packaging.requirements import Requirement

    needs = [(Requirement(line).marker, line.partition(";")[0]) for line in lines]
    return [name for marker, name in needs if marker and marker.evaluate({"extra": extra})]
