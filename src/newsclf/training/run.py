"""`newsclf.train`: what was asked for, checked and carried out. Heavy libraries load only after the quick checks."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from newsclf.console import note
from newsclf.data.spill import spilling_to
from newsclf.display import Blocks, Result
from newsclf.downloads import HubUnavailable
from newsclf.errors import NewsclfError
from newsclf.evaluation.tables import accuracy_text, metric_blocks, split_title, teaching_blocks
from newsclf.inference.classifier import Classifier, load
from newsclf.outputs import new_path
from newsclf.recipe.loading import PATH_KEYS, Overrides, load_settings, with_absolute_paths, with_columns, with_lessons
from newsclf.recipe.schema import Recipe, build_recipe
from newsclf.saved.folder import METRICS
from newsclf.training import distributed
from newsclf.training.precompiling import precompiling
from newsclf.training.workspace import RECIPE, REPORT, SIGNATURE, Workspace, claim

if TYPE_CHECKING:
    from newsclf.data.corpus import Corpus


@dataclass(frozen=True)
class Run(Result):
    """A finished run."""

    path: Path  # the model folder
    metrics: dict[str, Any]  # as in its metrics.json
    recipe: Recipe

    def load(self) -> Classifier:
        return load(self.path)

    def __fspath__(self) -> str:
        """So that a run can be given wherever a model folder is asked for."""
        return os.fspath(self.path)

    def __repr__(self) -> str:
        split = next((split for split in ("test", "validation") if split in self.metrics), None)
        if split is None:
            return f"<Run: {self.recipe.model.kind} in {self.path}, accuracy not measured>"
        title, accuracy = split_title(split, self.metrics[split]).lower(), accuracy_text(self.metrics[split])
        return f"<Run: {self.recipe.model.kind} in {self.path}, {title} accuracy {accuracy}>"

    def blocks(self) -> Blocks:
        if "teaching" in self.metrics:
            yield from teaching_blocks(self.metrics)
        splits: dict[str, Any] = {name: self.metrics[name] for name in ("validation", "test") if name in self.metrics}
        if splits:
            yield from metric_blocks(splits)


def train(
    source: Any,
    overrides: Overrides = (),
    *,
    out: str | os.PathLike | None = None,
    preset: str | None = None,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    test: str | os.PathLike | None = None,
    classes: Sequence[str] | Mapping[str, str | None] | None = None,
    unlabelled: Any = None,
    add: Any = (),
    resume: bool = False,
    overwrite: bool = False,
) -> Run:
    """Train a model and save it in `out`, by default a new folder under `runs/`.

    `source` is a recipe, a data file or folder, a Hub dataset id, a DataFrame or a Dataset.
    `overrides` are recipe keys: `["training.epochs=3"]` or `{"training.epochs": 3}`.
    `text` and `label` name the columns, and `test` is data to score once at the end.
    `classes` are names, or `{name: description}`. One with no labelled row is learnt from the unlabelled texts, which
    are `unlabelled` and the source's rows without a label. `add` is more labelled data, or a list of such.
    `resume` continues a stopped run in `out`, and `overwrite` replaces the model there on success.
    """
    with distributed.process_group() as group:
        named = isinstance(source, str | os.PathLike)
        settings = load_settings(source if named else None, overrides, preset)
        if "compare" in settings:
            raise NewsclfError(f"This recipe lists several models. Run: newsclf compare {source}")
        settings.pop("tune", None)
        settings, objects = with_lessons(with_columns(settings, text, label, test), classes, unlabelled, add)
        recipe, data = build_recipe(settings), None if named else source
        read = partial(read_corpus, recipe, data, objects, few_labels=_may_teach_itself(recipe))
        if out is None and resume:
            raise NewsclfError("--resume needs the --out of the run to continue.")
        if not distributed.is_main_process():
            return _run_worker(recipe, read, group)
        with (
            claim(Path(out or new_path(source, "model")), may_replace=overwrite or resume) as space,
            offering_local_copies(recipe),
            spilling_to(space.folder),
        ):
            with precompiling():
                corpus = read()
            inputs = fingerprint(corpus, [recipe])
            unfinished = space.prepare(inputs, resume=resume, overwrite=overwrite)
            parallel = unfinished and recipe.model.uses_trainer
            group.send("plan", {"out": str(space.out.absolute()), "inputs": inputs, "parallel": parallel})
            if unfinished and (size := distributed.world_size()) > 1:
                for rank in range(1, size if parallel else 1):
                    group.receive(f"ready {rank}")
                note(f"Training in {size} processes." if parallel else "This kind trains in one process.")
            if unfinished:
                _build(recipe, corpus, space, inputs)
                space.publish()
            metrics = json.loads((space.out / METRICS).read_bytes())
            group.send("metrics", metrics)
        return Run(space.out, metrics, recipe)


def _build(recipe: Recipe, corpus: "Corpus", space: Workspace, inputs: str) -> None:
    """Write the model, recipe and report. The model is let go on return, as Windows cannot move a mapped file."""
    from newsclf.reports.report import render_report
    from newsclf.training.building import build_model
    from newsclf.training.preprocessing import PreparedCorpus

    classifier, scored, guessed = build_model(recipe, PreparedCorpus(corpus), space.model, space.checkpoints)
    record = f"{resolved_recipe(recipe, corpus)}# Fingerprint of the recipe and its data: {inputs}\n"
    (space.folder / RECIPE).write_text(record, encoding="utf-8")
    page = render_report(space.out.name, classifier, corpus, scored, guessed)
    (space.folder / REPORT).write_text(f"{page}\n<!-- {SIGNATURE} -->\n", encoding="utf-8")


def _run_worker(recipe: Recipe, read: Callable[[], "Corpus"], group: distributed.ProcessGroup) -> Run:
    """A rank above 0 takes its share of each batch, and leaves the rest of the run to the main process."""
    from newsclf.training.building import share_fitting
    from newsclf.training.preprocessing import PreparedCorpus

    plan = group.receive("plan")
    space = Workspace(Path(plan["out"]))
    if plan["parallel"]:
        if not space.began(plan["inputs"]):
            raise NewsclfError(f"Not every machine sees {space.folder}. Put --out on a disk that they share.")
        with space.explaining_faults(), offering_local_copies(recipe), spilling_to(space.folder):
            corpus = read()
            if fingerprint(corpus, [recipe]) != plan["inputs"]:
                raise NewsclfError("The processes found different recipes or data. Give each the same, at one path.")
            group.send(f"ready {distributed.rank()}", True)
            share_fitting(recipe, PreparedCorpus(corpus), space.checkpoints)
    return Run(space.out, group.receive("metrics"), recipe)


def _may_teach_itself(recipe: Recipe) -> bool:
    return not recipe.training.teacher and distributed.world_size() == 1


def read_corpus(
    recipe: Recipe, data: Any = None, objects: dict[str, Any] | None = None, *, few_labels: bool = False
) -> "Corpus":
    """`objects` take the place of keys in the recipe's `data`. Only `few_labels` keeps unlabelled text unaided."""
    if data is None and recipe.data.source is None:
        raise NewsclfError("The recipe names no data. Add data.source=FILE, a folder or a Hub dataset id.")
    spec, keeps_unlabelled = recipe.data.model_copy(update=objects), few_labels or recipe.training.teacher
    if spec.unlabelled is not None and not keeps_unlabelled:
        raise NewsclfError(
            "Only `newsclf train`, in one process, can guess labels for data.unlabelled. Add training.teacher=MODEL."
        )
    from newsclf.data.corpus import load_corpus

    corpus = load_corpus(spec, recipe.seed, data, few_labels=few_labels)
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in corpus.splits.items() if split)
    note(f"{len(corpus.schema.labels):,} classes; {f'rows: {sizes}' if sizes else 'no labelled rows'}.")
    return corpus if keeps_unlabelled else replace(corpus, unlabelled=None)


@contextmanager
def offering_local_copies(recipe: Recipe) -> Iterator[None]:
    """When the Hub fails, say how to go on without it."""
    try:
        yield
    except HubUnavailable as error:
        ways = []
        if recipe.data.source and not Path(recipe.data.source).expanduser().exists():
            ways.append("data.source=PATH for a local copy of the data (a file, or a folder of splits)")
        if recipe.model.starts_from == "vectors":
            ways.append("embeddings.source=PATH for a local vector file or encoder, or embeddings.source=random")
        elif recipe.model.starts_from == "encoder":
            ways.append("embeddings.source=PATH for a local copy of the encoder")
        if recipe.data.classes or recipe.data.unlabelled:
            ways.append("embeddings.sentences=PATH for a local copy of the encoder that reads unlabelled text")
        if recipe.model.starts_from:
            ways.append("or --preset fast, for a model that needs no vectors")
        raise HubUnavailable("\n  ".join([f"{error}\nTo go on without the Hub, add:", *ways])) from None


def resolved_recipe(recipe: Recipe, corpus: "Corpus") -> str:
    """YAML that trains the same model from any folder: every key spelt out, and every path absolute."""
    settings = recipe.model_dump(mode="json")
    settings["data"]["text"] = corpus.schema.text_columns
    if not (recipe.data.classes and corpus.unlabelled is not None):  # or else the source may have no such column
        settings["data"]["label"] = corpus.schema.label_column
    settings = with_absolute_paths(settings, Path())
    heading = f"# {SIGNATURE}. It may name local paths, so it lies outside the model folder.\n"
    return heading + build_recipe(settings).to_yaml()


def fingerprint(corpus: "Corpus", recipes: Sequence[Recipe], *settings: Any) -> str:
    """A hash of all that a result depends on: the rows, the recipes, the local files they name, and any `settings`."""
    from newsclf.text.ragged import pack_column

    digest = hashlib.sha256(
        repr(([resolved_recipe(recipe, corpus) for recipe in recipes], corpus.schema, settings)).encode()
    )
    for column in filter(None, [*(split.texts for split in corpus.splits.values()), corpus.unlabelled]):
        texts = pack_column(column)
        for array in (texts.values[texts.offsets[0] : texts.offsets[-1]], texts.lengths):
            digest.update(array.data)
    for split in filter(None, corpus.splits.values()):
        digest.update(split.targets.data)
    keys = [(section, key) for section, key in PATH_KEYS if section != "data"]  # whose rows are hashed
    names = {getattr(getattr(recipe, section), key) for recipe in recipes for section, key in keys}
    for file in _local_files(filter(None, names)):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _local_files(names: Iterable[str]) -> Iterator[Path]:
    """The files of those names that are on disk. A folder's hidden files, such as Git's, are left out."""
    for path in sorted(Path(name).expanduser().resolve() for name in names):
        for file in [path, *sorted(path.rglob("*"))]:
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                yield file
