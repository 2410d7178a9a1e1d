"""Serves the models that README.md lists, or those named on the command line."""

import os
import sys
from pathlib import Path

from huggingface_hub import SpaceCard

from newsclf import NewsclfError
from newsclf.app import launch

if __name__ == "__main__":
    models = sys.argv[1:] or SpaceCard.load(Path(__file__).with_name("README.md")).data.models
    if not models:
        sys.exit("Error: no model to serve. List one under `models` in README.md.")
    try:
        # Spaces set this variable to the address that their proxy connects to.
        launch(models, host=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"), in_space=True)
    except NewsclfError as error:
        sys.exit(f"Error: {error}\nIn a Space, a private model needs a read token in the secret HF_TOKEN.")
