"""The model card."""

from newsclf.inference.classifier import Classifier


def write_card(classifier: Classifier) -> None:
    (classifier.path / "README.md").write_text(f"Labels: {', '.join(classifier.labels)}\n", encoding="utf-8")
