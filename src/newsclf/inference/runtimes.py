"""What a saved model needs in order to run, told from its config."""

from typing import Any

FOLDED_KINDS = ("pool", "cnn")  # networks that `compiled` turns into tables


def runs_in_torch(config: dict[str, Any]) -> bool:
    """Whether `pipeline()` and ONNX can run it. Forests and text statistics need `newsclf.load`."""
    return not (config.get("forest") or (config.get("ngrams") or {}).get("statistics"))


def needs_torch(config: dict[str, Any]) -> bool:
    """Whether `newsclf.load` imports torch and transformers for it."""
    network = config.get("network")
    return config["newsclf"]["kind"] == "transformer" or bool(network and network["kind"] not in FOLDED_KINDS)
