"""A Python that sees only some requirements and what they depend on. It links this environment's copies of them."""

import importlib.metadata
import os
import sys
from pathlib import Path

from packaging.requirements import Requirement

PYTHON = (sys.executable, "-S")  # without site-packages, and so without the editable newsclf


def install(requirements: list[str], site: Path, dependencies: bool = True) -> dict[str, str]:
    """Fill `site`, and return the variables with which PYTHON uses it."""
    site.mkdir(parents=True, exist_ok=True)
    waiting, seen = [Requirement(line) for line in requirements], set()
    while waiting:
        wanted = waiting.pop()
        found = importlib.metadata.distribution(wanted.name)
        assert wanted.specifier.contains(found.version, prereleases=True), f"{wanted} is not met by {found.version}"
        for extra in {(found.name, extra) for extra in ("", *wanted.extras)} - seen:
            seen.add(extra)
            needs = map(Requirement, found.requires or ()) if dependencies else ()
            waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra[1]})]
            for top in {line.split(",")[0].split("/")[0] for line in found.read_text("RECORD").splitlines()} - {".."}:
                if not (site / top).is_symlink():
                    (site / top).symlink_to(found.locate_file(top))
    return os.environ | {"PYTHONPATH": str(site)}
