"""The model card. It is made from config.json and metrics.json alone, so it can show no path and no training text."""

import html
import json
import re
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from newsclf.bundled import bundled
from newsclf.evaluation.intervals import accuracy_interval
from newsclf.inference.classifier import Classifier
from newsclf.saved.folder import CARD

TASK = "text-classification"
HEADLINES = {"accuracy": ("accuracy", "Accuracy"), "macro_f1": ("f1", "Macro F1"), "micro_f1": ("f1", "Micro F1")}
NAMED_LABELS = 10
FOLDED_TABLE = 30  # classes
SETTINGS_WITHOUT_EPOCHS = ("class_weights", "calibrate", "keep_rare_text", "refit")
SETTINGS_OF_A_STOCK_TOKENIZER = ("max_length", "strip_html", "strip_backslashes")
MODEL_LINE = re.compile(r'^model = "[^"\n]*"[^\r\n]*', re.MULTILINE)


def write_card(classifier: Classifier) -> None:
    render_card(classifier).save(classifier.path / CARD)


def render_card(classifier: Classifier) -> ModelCard:
    config, metrics = classifier.folder.config, classifier.metrics
    splits = {name: metrics[name] for name in ("test", "validation") if name in metrics}
    split = next(iter(splits), None)  # a folder that transformers saved has no metrics
    results = splits[split] if split else {}
    per_class, unmeasured = results.get("per_class", {}), set(results.get("unmeasured", ()))
    met = {label: row for label, row in per_class.items() if row["support"] and label not in unmeasured}
    return ModelCard.from_template(
        _metadata(classifier, split),
        template_path=str(bundled("model_cards") / "template.md.jinja"),
        escape_markdown=escape_markdown,
        interval=accuracy_interval,
        classifier=classifier,
        config=config,
        run=metrics,
        splits=splits,
        split=split,
        results=results,
        weakest=min(met, key=lambda label: met[label]["f1"], default=None),
        thresholds=dict(zip(classifier.labels, config.thresholds or (), strict=False)),
        settings=_settings(metrics, is_stock=not config.parts) if metrics else {},
        named_labels=NAMED_LABELS,
        folded=len(per_class) > FOLDED_TABLE,
    )


def pointed_at(card: str, repo: str) -> str:
    """The card with its snippets loading a Hub repo. Whatever else its author has edited stays as it is."""
    return MODEL_LINE.sub(f'model = "{repo}"', card)


def escape_markdown(text: object) -> str:
    """Markdown that shows as this very text, on one line: no markup, table border, formula, emoji code or link."""
    one_line = " ".join(str(text).split())
    return html.escape(re.sub(r"[\\`*_\[\]|~$:@]|(?<=www)\.", r"\\\g<0>", one_line), quote=False)


def _metadata(classifier: Classifier, split: str | None) -> ModelCardData:
    metrics, in_torch = classifier.metrics, classifier.folder.config.runs_in_torch
    dataset = metrics.get("dataset")
    # Rows that we held out are no split of the dataset, and do not compare with others' results on it.
    scored_on = dataset if split in metrics.get("dataset_splits", ()) else None
    return ModelCardData(
        pipeline_tag=TASK,
        library_name="transformers" if in_torch else "newsclf",
        tags=["newsclf", classifier.kind, *["multi-label"] * classifier.multi_label],
        base_model=metrics.get("base_model"),
        datasets=[dataset] if dataset else None,
        metrics=["accuracy", "f1"] if split else None,
        model_name=f"newsclf-{classifier.kind}",
        eval_results=[
            EvalResult(
                task_type=TASK,
                task_name="Text Classification",
                dataset_type=scored_on or "custom",  # the Hub requires a type, even of data that it does not host
                dataset_name=scored_on or "Custom data",
                dataset_config=metrics.get("dataset_config") if scored_on else None,
                dataset_split=split,
                metric_type=metric,
                metric_name=name,
                metric_value=round(metrics[split][key], 4),
            )
            for key, (metric, name) in HEADLINES.items()
        ]
        if split
        else None,
    )


def _settings(metrics: dict[str, Any], is_stock: bool) -> dict[str, str]:
    """A line for each section of the recipe, without the keys that are unset or that this kind does not read."""
    sections = dict(metrics["settings"])
    if "history" not in metrics:
        sections["training"] = {k: v for k, v in sections["training"].items() if k in SETTINGS_WITHOUT_EPOCHS}
    if is_stock:
        sections["tokenizer"] = {k: v for k, v in sections["tokenizer"].items() if k in SETTINGS_OF_A_STOCK_TOKENIZER}
    return {name: _spelt(value) for name, value in sections.items()}


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_spelt(inner)}" for key, inner in value.items() if inner not in (None, {}))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
