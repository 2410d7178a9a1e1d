"""`newsclf.train`: what was asked for, checked and carried out. Heavy libraries load only after the quick checks."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from newsclf.console import note
from newsclf.data.spill import spilling_to
from newsclf.downloads import HubUnavailable
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier, load
from newsclf.recipe.kinds import Mlp, NetworkSpec, Transformer
from newsclf.recipe.loading import PATH_KEYS, Overrides, load_settings, with_columns
from newsclf.recipe.schema import Recipe, build_recipe
from newsclf.training import distributed
from newsclf.training.workspace import SIGNATURE, Workspace, claim, explaining_faults, new_run_folder, run_name

if TYPE_CHECKING:
    from newsclf.data.corpus import Corpus


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    metrics: dict[str, Any]
    recipe: Recipe

    def load(self) -> Classifier:
        return load(self.path)


def train(
    source: Any,
    overrides: Overrides = (),
    *,
    out: str | os.PathLike | None = None,
    preset: str | None = None,
    text: str | Sequence[str] | None = None,
    label: str | None = None,
    test: str | os.PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Run:
    """Train a model and save it in `out`, by default a new folder under `runs/`.

    `source` is a recipe, a data file or folder, a Hub dataset id, a DataFrame or a Dataset.
    `overrides` are recipe keys: `["training.epochs=3"]` or `{"training.epochs": 3}`.
    """
    with distributed.joined() as others:
        named = isinstance(source, str | os.PathLike)
        settings = load_settings(source if named else None, overrides, preset)
        if "compare" in settings:
            raise NewsclfError(f"This recipe lists several models. Run: newsclf compare {source}")
        settings.pop("tune", None)
        recipe, data = build_recipe(with_columns(settings, text, label, test)), None if named else source
        if out is None and resume:
            raise NewsclfError("--resume needs the --out of the run to continue.")
        if not distributed.leads():
            return _follow(recipe, data, others)
        with claim(Path(out or new_run_folder(run_name(source))), may_replace=overwrite or resume) as space:
            with offering_local_copies(recipe), spilling_to(space.partial):
                corpus = read_corpus(recipe, data)
                stamp = fingerprint(recipe, corpus)
                unfinished = space.start(stamp, resume=resume, overwrite=overwrite)
                shared = unfinished and isinstance(recipe.model, NetworkSpec | Mlp | Transformer)
                others.tell("plan", [str(space.out.absolute()), stamp if shared else None])
                for rank in range(1, distributed.size() if shared else 0):
                    others.hear(f"ready {rank}")
                if unfinished and distributed.size() > 1:
                    note(
                        f"Training in {distributed.size()} processes." if shared else "This kind trains in one process."
                    )
                if not unfinished:
                    note(f"{space.out} is finished already.")
                metrics = _build(recipe, corpus, space, stamp) if unfinished else load(space.out).metrics
            others.tell("metrics", metrics)
        return Run(space.out, metrics, recipe)


def _build(recipe: Recipe, corpus: "Corpus", space: Workspace, stamp: str) -> dict[str, Any]:
    from newsclf.reports.report import render_report
    from newsclf.training.building import build_model
    from newsclf.training.preprocessing import PreparedCorpus

    classifier, probabilities = build_model(recipe, PreparedCorpus(corpus), space.model, space.checkpoints)
    metrics = classifier.metrics
    record = f"{resolved_recipe(recipe, corpus)}# Fingerprint of the recipe and its data: {stamp}\n"
    (space.partial / "recipe.yaml").write_text(record, encoding="utf-8")
    page = render_report(space.out.name, classifier, corpus, probabilities)
    (space.partial / "report.html").write_text(f"{page}\n<!-- {SIGNATURE} -->\n", encoding="utf-8")
    space.publish()
    return metrics


def _follow(recipe: Recipe, data: Any, others: distributed.Team) -> Run:
    """A process other than the leader takes its share of each batch, and leaves the rest of the run to the leader."""
    from newsclf.training.building import share_fitting
    from newsclf.training.preprocessing import PreparedCorpus

    out, stamp = others.hear("plan")
    space = Workspace(Path(out))
    if stamp:
        if not space.began(stamp):
            raise NewsclfError(f"Not every machine sees {space.partial}. Put --out on a disk that they share.")
        with explaining_faults(space), offering_local_copies(recipe), spilling_to(space.partial):
            corpus = read_corpus(recipe, data)
            if fingerprint(recipe, corpus) != stamp:
                raise NewsclfError("The processes found different recipes or data. Give each the same, at one path.")
            others.tell(f"ready {distributed.rank()}", True)
            share_fitting(recipe, PreparedCorpus(corpus), space.checkpoints)
    return Run(space.out, others.hear("metrics"), recipe)


def read_corpus(recipe: Recipe, data: Any = None) -> "Corpus":
    if data is None and recipe.data.source is None:
        raise NewsclfError("The recipe names no data. Add data.source=FILE, a folder or a Hub dataset id.")
    from newsclf.data.corpus import load_corpus

    corpus = load_corpus(recipe.data, recipe.seed, data)
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in corpus.splits.items())
    note(f"{len(corpus.schema.labels):,} classes; rows: {sizes}.")
    return corpus


@contextmanager
def offering_local_copies(recipe: Recipe) -> Iterator[None]:
    """When the Hub fails, say how to go on without it."""
    try:
        yield
    except HubUnavailable as error:
        ways = []
        if recipe.data.source and not Path(recipe.data.source).expanduser().exists():
            ways.append("data.source=PATH for a local copy of the data (a file, or a folder of splits)")
        if isinstance(recipe.model, NetworkSpec):
            ways.append("embeddings.source=PATH for a local vector file or encoder, or embeddings.source=random")
        elif isinstance(recipe.model, Transformer):
            ways.append("embeddings.source=PATH for a local copy of the encoder")
        if isinstance(recipe.model, NetworkSpec | Transformer):
            ways.append("or --preset fast, for a model that needs no vectors")
        raise HubUnavailable("\n  ".join([f"{error}\nTo go on without the Hub, add:", *ways])) from None


def resolved_recipe(recipe: Recipe, corpus: "Corpus") -> str:
    """YAML that trains the same model from any folder: every key spelt out, and every path absolute."""
    settings = recipe.model_dump(mode="json")
    settings["data"] |= {"text": corpus.schema.text_columns, "label": corpus.schema.label_column}
    for section, key in PATH_KEYS:
        if (value := settings[section][key]) and (path := Path(value).expanduser()).exists():
            settings[section][key] = str(path.resolve())
    heading = f"# {SIGNATURE}. It may name local paths, so it lies outside the model folder.\n"
    return heading + build_recipe(settings).to_yaml()


def fingerprint(recipe: Recipe, corpus: "Corpus") -> str:
    from newsclf.text.ragged import pack_column

    digest = hashlib.sha256(repr((resolved_recipe(recipe, corpus), corpus.schema)).encode())
    for split in corpus.splits.values():
        for chunk in split.data["text"].chunks:
            texts = pack_column(chunk)
            digest.update(texts.values[texts.offsets[0] : texts.offsets[-1]].data)
            digest.update(texts.lengths.data)
        labels = split.data["label"].combine_chunks()
        for numbers in (labels.value_lengths(), labels.flatten()) if corpus.schema.multi_label else (labels,):
            digest.update(numbers.to_numpy())
    for name in filter(None, (recipe.data.unlabelled, recipe.training.teacher)):
        path = Path(name).expanduser()
        for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()
