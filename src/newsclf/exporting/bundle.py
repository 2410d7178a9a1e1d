"""What a Space and an exported service both carry: this package's source, since PyPI lacks it, and pinned versions."""

from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from newsclf.saved.config import ModelConfig

PACKAGE = Path(__file__).parents[1]
REQUIREMENTS = "requirements.txt"


def package_source() -> dict[str, Path]:
    """Without caches, and without the bundled folders, whose sample is some models' training text."""
    paths = (path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*")) if path.is_file())
    return {
        f"newsclf/{path.as_posix()}": PACKAGE / path
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
        and not (path.parts[0] == "bundled" and len(path.parts) > 2)
    }


def needed_packages(template: Path, config: ModelConfig) -> list[str]:
    """The names in a template's requirements, and those that only some models need."""
    names = [Requirement(line).name for line in (template / REQUIREMENTS).read_text().splitlines()]
    is_sparse = bool(config.parts and config.parts.ngrams and config.parts.ngrams.get("kept"))
    return names + ["torch", "transformers"] * config.needs_torch + ["scipy"] * is_sparse


def pinned(names: Iterable[str]) -> str:
    """A line for each package, with the version that is installed here. A build's tag, such as +cpu, is left out."""
    return "".join(f"{name}=={Version(metadata.version(name)).public}\n" for name in sorted(set(names)))


def with_dependencies(names: Iterable[str], without: Iterable[str] = ()) -> Iterator[str]:
    """The packages, and all that they need on this platform, leaving out `without` and what only they need."""
    waiting, seen = [(name, "") for name in names], {(name, "") for name in without}
    while waiting:
        name, extra = waiting.pop()
        if (name := canonicalize_name(name), extra) not in seen:
            seen.add((name, extra))
            yield name
            for need in map(Requirement, metadata.requires(name) or ()):
                if not need.marker or need.marker.evaluate({"extra": extra}):
                    waiting += [(need.name, wanted) for wanted in ("", *need.extras)]
