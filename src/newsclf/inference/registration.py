"""Makes our models known to the Auto classes."""

from typing import Any

from transformers import AutoConfig, AutoModelForSequenceClassification

from newsclf.models.configuration import NewsclfConfig
from newsclf.models.modeling import NewsclfForSequenceClassification


def _compiled_logits(*arguments: Any) -> Any:
    from newsclf.inference.piped import compiled_logits  # numba takes half a second to import

    NewsclfForSequenceClassification.shortcut = compiled_logits
    return compiled_logits(*arguments)


NewsclfForSequenceClassification.shortcut = _compiled_logits
AutoConfig.register(NewsclfConfig.model_type, NewsclfConfig, exist_ok=True)
AutoModelForSequenceClassification.register(NewsclfConfig, NewsclfForSequenceClassification, exist_ok=True)
# Saving a model now also saves its source, for machines without newsclf.
NewsclfConfig.register_for_auto_class()
NewsclfForSequenceClassification.register_for_auto_class("AutoModelForSequenceClassification")
