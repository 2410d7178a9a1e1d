"""Classify: one text, each model's labels, and the words behind them. Also the `/classify` endpoint."""

from typing import Any

import gradio as gr

from newsclf.app.examples import EXAMPLES, examples_for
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
    def show(text: str | None, label: str | None, chosen: str) -> str:
        if len(text or "") > MAX_CHARACTERS:
            return render("problem", TOO_LONG)
        if not text:
            return render("hint", "Type or paste a text, and press Classify.")
        models = picker.models.compared_with(chosen)
        return render("verdicts", [_verdict(name, model, text, label) for name, model in models.items()])

    def suit(text: str | None, chosen: str) -> list[Any]:
        """The examples and labels of another model. A text that the visitor wrote stays."""
        suited = examples_for(picker.models[chosen])
        text = text if text and text not in EXAMPLES.values() else next(iter(suited.values()), "")
        labels = gr.update(choices=_label_choices(picker.models[chosen]), value="")
        visible = [bool(suited), *(caption in suited for caption in EXAMPLES)]
        return [text, labels, show(text, None, chosen), *(gr.update(visible=each) for each in visible)]

    name = picker.choice.value
    examples = examples_for(picker.models[name])
    first = next(iter(examples.values()), "")
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            text = gr.Textbox(first, label="Text", placeholder="Paste a text", lines=8, max_lines=16)
            button = gr.Button("Classify", variant="primary")
            offer = html(render("hint", "Or try an example:"), visible=bool(examples))
            with gr.Row():
                buttons = [gr.Button(each, size="sm", min_width=140, visible=each in examples) for each in EXAMPLES]
        with gr.Column(scale=3, min_width=300):
            result = html(show(first, None, name), elem_id="verdicts")
            label = gr.Dropdown(_label_choices(picker.models[name]), value="", label="Label to explain")

    options = {"concurrency_id": "classify", "trigger_mode": "always_last", **PRIVATE}
    event = {"fn": show, "inputs": [text, label, picker.choice], "outputs": result, **options}
    gr.on([button.click, text.submit, label.input], **event)
    picker.choice.change(suit, [text, picker.choice], [text, label, result, offer, *buttons], **options)
    for example, content in zip(buttons, EXAMPLES.values(), strict=True):
        example.click(lambda content=content: content, outputs=text, queue=False, **PRIVATE).then(**event)
    for number, classifier in enumerate(picker.models.served.values(), 1):
        _add_endpoint(classifier, "classify" if number == 1 else f"classify_{number}")


def _label_choices(classifier: Classifier) -> list[tuple[str, str]]:
    return [("The prediction", ""), *((label, label) for label in classifier.labels)]


def _verdict(name: str, classifier: Classifier, text: str, label: str | None) -> dict[str, Any]:
    record, ranked = _predict(classifier, text)
    chosen = record["labels"] if classifier.multi_label else [record["label"]]
    explained = label if label in classifier.labels else next(iter(chosen), None)
    thresholds = classifier.folder.config.thresholds or [0.5] * len(classifier.labels)
    return {
        "name": name,
        "chosen": chosen,
        "is_novel": (record["novelty"] or 0) > NOVEL,
        "likeliest": [pair for rank, pair in enumerate(ranked) if rank < SHOWN_LABELS or pair[0] in (*chosen, label)],
        "thresholds": dict(zip(classifier.labels, thresholds, strict=True)) if classifier.multi_label else {},
        "at_least_one": classifier.folder.config.at_least_one,
        "explanation": classifier.explain(text, label=explained),
    }


def _predict(classifier: Classifier, text: str) -> tuple[dict[str, Any], list[tuple[str, float]]]:
    """The prediction as `newsclf predict --json` prints it, and every label's probability, likeliest first."""
    texts = pack_strings([text])
    probabilities, novelty = classifier.assess(texts)
    (record,) = decide(classifier, texts, probabilities, {"novelty": novelty})
    (every,) = decide(classifier, texts, probabilities, {}, top_k=len(classifier.labels))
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
