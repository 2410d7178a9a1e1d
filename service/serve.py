"""Serves the model in model/. The options are those of `newsclf serve`."""

import argparse
import sys
from pathlib import Path

import newsclf

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--host")
    parser.add_argument("--api-key")
    for option in ("--port", "--workers", "--max-body", "--max-batch", "--max-queue"):
        parser.add_argument(option, type=int, metavar="N")
    try:
        newsclf.serve(Path(__file__).with_name("model"), **vars(parser.parse_args())).wait()
    except newsclf.NewsclfError as error:
        sys.exit(f"Error: {error}")
