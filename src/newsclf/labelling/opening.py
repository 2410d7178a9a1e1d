"""Starting a labelling folder, or opening it again."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from newsclf.console import note
from newsclf.data.schema import Schema, as_names
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier, load
from newsclf.labelling import folder
from newsclf.labelling.annotations import Annotations
from newsclf.labelling.folder import Settings
from newsclf.labelling.pool import Pool
from newsclf.outputs.paths import is_free

Classes = Sequence[str] | Mapping[str, str | None]


def open_folder(
    data: Any, classes: Classes | None, out: str | os.PathLike | None, options: dict[str, Any]
) -> tuple[Annotations, Classifier | None]:
    """`options` are fields of `Settings`, which replace the saved ones. Also gives the model to start from."""
    source = _absolute(data) if isinstance(data, str | os.PathLike) else None
    path = Path(out).expanduser() if out else _default_folder(source)
    saved = folder.read_settings(path)
    if not (saved or (path / folder.ANSWERS).is_file() or is_free(path, folder.LOCK)):
        raise NewsclfError(f"{path} is not an empty folder, nor one that `label` made. Choose another --out.")
    changes = {key: value for key, value in options.items() if value is not None}
    changes |= {key: _absolute(changes[key]) for key in changes.keys() & {"model", "encoder"}}
    if Path(changes.get("model", "")).parent == path.resolve():
        del changes["model"]  # it knows nothing that the folder lacks
    settings = replace(saved or Settings(), **changes)
    if data is not None:
        settings.data = source
    elif (data := settings.data) is None:
        raise NewsclfError(f"{path} does not say which data it is about. Give the data too.")
    model = load(changes["model"]) if "model" in changes else _saved_model(settings)

    named = classes if isinstance(classes, Mapping) else dict.fromkeys(as_names(classes))
    wanted = dict.fromkeys(model.labels if model else ()) | {str(name): text for name, text in named.items()}
    known = [*settings.classes, *settings.renamed, *wanted]
    pool = Pool(data, settings, Schema(known, aliases=model.schema.aliases if model else {}))
    settings.text = pool.text_columns
    settings.multi_label |= pool.multi_label or bool(model and model.multi_label)

    annotations = Annotations(path, pool, settings)
    path.mkdir(parents=True, exist_ok=True)
    with annotations.current():
        annotations.settings = replace(settings, classes=annotations.settings.classes)
        wanted |= {name: None for name in pool.classes if name not in wanted}
        annotations.add_classes({name: text for name, text in wanted.items() if name not in settings.renamed})
    return annotations, model


def _saved_model(settings: Settings) -> Classifier | None:
    """The answers must open even if their first model does not."""
    try:
        return load(settings.model) if settings.model else None
    except NewsclfError as error:
        note(f"Going on without the model that labelling started from. {error}")
        return None


def _absolute(name: str | os.PathLike) -> str:
    """A Hub id stays as it is."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else os.fspath(name)


def _default_folder(source: str | None) -> Path:
    """The same one each time for a file, and another for a different file of that name."""
    if source is None:
        raise NewsclfError("Expected a file to label, or else `out`: the folder that keeps the answers.")
    name = f"runs/{Path(source).name.split('.')[0]}-labels"
    paths = (Path(f"{name}{f'-{number}' * (number > 1)}") for number in itertools.count(1))
    return next(path for path in paths if is_free(path) or (folder.read_settings(path) or Settings()).data == source)
