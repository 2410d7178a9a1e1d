"""Exporting a folder that serves a model: the template in service/, the model, and this package's source."""

import shutil
import sys
from pathlib import Path

from newsclf.bundled import bundled
from newsclf.exporting.bundle import REQUIREMENTS, needed_packages, package_source, pinned, with_dependencies
from newsclf.outputs.jobs import writing_folder
from newsclf.saved.folder import DATA_FILES, Folder

HEADER = "# Written by newsclf export. The list is complete: install it with pip's --no-deps.\n"


def export_service(folder: Folder, out: Path, *, overwrite: bool) -> None:
    template, config = bundled("service"), folder.config
    # tokenizers asks for the Hub's client, 30 MB with all it needs, and uses it only to download.
    packages = with_dependencies(needed_packages(template, config), [] if config.needs_torch else ["huggingface-hub"])
    python = f"python:{sys.version_info.major}.{sys.version_info.minor}"  # the one that the pins are known to suit
    files = {
        "Dockerfile": (template / "Dockerfile").read_bytes().replace(b"python:3.14", python.encode()),
        REQUIREMENTS: (HEADER + pinned(packages)).encode(),
        **{name: (template / name).read_bytes() for name in ("README.md", "serve.py")},
        **{name: path.read_bytes() for name, path in package_source().items()},
        **{f"model/{name}": content for name, content in folder.files},
    }
    exported = (out / REQUIREMENTS).is_file() and (out / REQUIREMENTS).read_bytes().startswith(HEADER.encode())
    with writing_folder(out, "an exported service", ours=exported, overwrite=overwrite) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        if (out / "model").is_dir():  # the user's own files follow the model
            shutil.copytree(out / "model", draft / "model", ignore=lambda *_: DATA_FILES, dirs_exist_ok=True)
        for earlier in (out / "model", out / "newsclf"):
            if earlier.is_symlink():
                earlier.unlink()
            elif earlier.exists():
                shutil.rmtree(earlier)
