"""`evaluate`, imported without transformers and torch. Those take three seconds, for parts that we never use."""

import sys

if {"evaluate", "transformers"} & sys.modules.keys():
    import evaluate
else:
    sys.modules["transformers"] = None  # type: ignore[assignment]  # as if it were not installed
    try:
        import evaluate
    finally:
        # A program that imports `evaluate` itself gets a whole one.
        for name in [name for name in sys.modules if name.split(".")[0] in ("evaluate", "transformers")]:
            del sys.modules[name]

__all__ = ["evaluate"]
