"""Makes our models known to the Auto classes."""

from transformers import AutoConfig, AutoModelForSequenceClassification

from newsclf.models.configuration import NewsclfConfig
from newsclf.models.modeling import NewsclfForSequenceClassification

AutoConfig.register(NewsclfConfig.model_type, NewsclfConfig, exist_ok=True)
AutoModelForSequenceClassification.register(NewsclfConfig, NewsclfForSequenceClassification, exist_ok=True)
# Saving a model now also saves its source, for machines without newsclf.
NewsclfConfig.register_for_auto_class()
NewsclfForSequenceClassification.register_for_auto_class("AutoModelForSequenceClassification")
