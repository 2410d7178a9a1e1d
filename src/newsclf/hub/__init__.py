"""Publishing a model, and a Space that serves it, on the Hugging Face Hub."""

from newsclf.hub.publishing import Pushed, push

__all__ = ["Pushed", "push"]
