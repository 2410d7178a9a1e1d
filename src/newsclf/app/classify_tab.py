"""Classify: one text, each model's labels, and the words behind them. Also the `/classify` endpoint."""

from typing import Any

import gradio as gr

from newsclf.app.examples import examples_for
from newsclf.app.models import Models
from newsclf.app.shared import PRIVATE, ModelPicker, html
from newsclf.app.views import render
from newsclf.inference.classifier import Classifier
from newsclf.inference.novelty import NOVEL
from newsclf.inference.predictions import decide
from newsclf.text.ragged import pack_strings

MAX_CHARACTERS = 1_000_000
TOO_LONG = f"The text is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it."
SHOWN_LABELS = 5


def build(picker: ModelPicker) -> None:
    def show(text: str | None, own: Models) -> str:
        if len(text or "") > MAX_CHARACTERS:
            return render("problem", TOO_LONG)
        models = own | picker.served
        return render("verdicts", [_verdict(name, model, text or "") for name, model in models.items()])

    examples = examples_for(next(iter(picker.served.values())).labels)
    first = next(iter(examples.values()))
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            text = gr.Textbox(first, label="Text", placeholder="Paste an article", lines=8, max_lines=16)
            button = gr.Button("Classify", variant="primary")
            html(render("hint", "Or try an example:"))
            with gr.Row():
                buttons = {gr.Button(caption, size="sm", min_width=140): each for caption, each in examples.items()}
        with gr.Column(scale=3, min_width=300):
            result = html(show(first, {}), elem_id="verdicts")

    event = {"fn": show, "inputs": [text, picker.own], "outputs": result, "concurrency_id": "classify", **PRIVATE}
    gr.on([button.click, text.submit, picker.own.change], trigger_mode="always_last", **event)
    for example, content in buttons.items():
        example.click(lambda content=content: content, outputs=text, queue=False, **PRIVATE).then(**event)
    for number, classifier in enumerate(picker.served.values(), 1):
        _add_endpoint(classifier, "classify" if number == 1 else f"classify_{number}")


def _verdict(name: str, classifier: Classifier, text: str) -> dict[str, Any]:
    record, ranked = _predict(classifier, text)
    chosen = record["labels"] if classifier.multi_label else [record["label"]]
    return {
        "name": name,
        "chosen": chosen,
        "is_novel": (record["novelty"] or 0) > NOVEL,
        "likeliest": [pair for rank, pair in enumerate(ranked) if rank < SHOWN_LABELS or pair[0] in chosen],
        "explanation": classifier.explain(text, label=next(iter(chosen), None)),
    }


def _predict(classifier: Classifier, text: str) -> tuple[dict[str, Any], list[tuple[str, float]]]:
    """The prediction as `newsclf predict --json` prints it, and every label's probability, likeliest first."""
    texts = pack_strings([text])
    assessed = classifier.assess(texts)
    (record,) = decide(classifier, texts, *assessed)
    (every,) = decide(classifier, texts, *assessed, top_k=len(classifier.labels))
    return record, list(zip(every["labels"], every["scores"], strict=True))


def _add_endpoint(classifier: Classifier, name: str) -> None:
    def classify(text: str) -> dict:
        """Classify one text: the predicted label with its score, and every label's confidence."""
        if not isinstance(text, str):
            raise gr.Error("Expected one text, as a string.", print_exception=False)
        if len(text) > MAX_CHARACTERS:
            raise gr.Error(TOO_LONG, print_exception=False)
        record, ranked = _predict(classifier, text)
        # The list is what Gradio's own classifiers give.
        return record | {"confidences": [{"label": label, "confidence": score} for label, score in ranked]}

    gr.api(classify, api_name=name, concurrency_limit=8)
