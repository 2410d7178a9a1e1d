"""Model: what training measured."""

from typing import Any

import gradio as gr

from newsclf.app.shared import PRIVATE, ModelPicker, chart, html, show_figure
from newsclf.app.views import render
from newsclf.evaluation.intervals import accuracy_interval
from newsclf.evaluation.tables import teaching_remarks
from newsclf.inference.classifier import Classifier
from newsclf.messages import listing
from newsclf.reports.confusion import render_confusion
from newsclf.reports.plots import curves_figure, reliability_figure


def build(picker: ModelPicker, tab: gr.Tab) -> None:
    summary = html(elem_id="model-summary")
    confusion = html(elem_id="confusion")
    with gr.Row():
        reliability = chart("Can the scores be trusted?")
        curves = chart("Training curves")
    classes = html()

    def describe(name: str) -> tuple[Any, ...]:
        classifier = picker.models[name]
        if not (metrics := classifier.metrics).keys() & {"test", "validation"}:
            hint = " ".join(teaching_remarks(metrics)) if metrics else "This model came without its metrics."
            return render("hint", hint), "", "", show_figure(None), show_figure(None)
        split = "test" if "test" in metrics else "validation"
        scored, history = metrics[split], metrics.get("history")
        rows = [
            (label, *(f"{row[key]:.1%}" for key in ("precision", "recall", "f1")), f"{row['support']:,}")
            for label, row in scored["per_class"].items()
        ]
        return (
            _summary(classifier, split),
            render("classes", rows),
            render("card", "What is confused", confused) if (confused := render_confusion(scored)) else "",
            show_figure(reliability_figure(scored)),
            show_figure(curves_figure({name: history}) if history else None),
        )

    outputs = [summary, classes, confusion, reliability, curves]
    gr.on([tab.select, picker.choice.input], describe, picker.choice, outputs, trigger_mode="always_last", **PRIVATE)


def _summary(classifier: Classifier, split: str) -> str:
    metrics, scored = classifier.metrics, classifier.metrics[split]
    learnt_from = ("train", "validation") if metrics.get("refitted_on_train_and_validation") else ("train",)
    figures = {
        "All labels right" if classifier.multi_label else "Accuracy": f"{scored['accuracy']:.1%}",
        "Macro F1": f"{scored['macro_f1']:.1%}",
        **({"Micro F1": f"{scored['micro_f1']:.1%}"} if classifier.multi_label else {}),
        "Calibration error": f"{scored['calibration']['expected_error']:.3f}",
        "Training rows": f"{sum(metrics['rows'][part] for part in learnt_from):,}",
    }
    low, high = accuracy_interval(scored)
    description = (
        f"Model kind: {classifier.kind}. The 95% interval of the accuracy is {low:.1%} to {high:.1%}. "
        f"Measured on {scored['rows']:,} {'cross-validation' if 'folds' in scored else split} rows"
    )
    if split == "validation":
        description += ", which also guided training, so expect less on new text"
    if new := scored.get("new_texts"):
        description += f". Of the {new['rows']:,} that are not in the training data, {new['accuracy']:.1%} were right"
        description += " ({:.1%} to {:.1%})".format(*accuracy_interval(new))
    if unmeasured := scored.get("unmeasured"):
        description += f". Too few held-out rows, so could not be measured: {listing(unmeasured, 8)}"
    return render("model_summary", figures, f"{description}.")
