"""Sentence embeddings, from the encoder that suits the texts' language.

rows = sample_rows(texts)                    # of a pool of any size
sample = [texts[row] for row in rows]
encoder = SentenceEncoder.for_texts(sample)
embeddings = encoder.embed(sample)           # slow once, then from the cache
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from newsclf.console import progress
from newsclf.errors import NewsclfError
from newsclf.text.ragged import Ragged, offsets_of
from newsclf.vectors.cache import VectorCache, text_hash
from newsclf.vectors.encoder import Encoder, encoder_for
from newsclf.vectors.pretrained import load_model, prefers_bfloat16

SAMPLE_ROWS, SAMPLE_CHARACTERS = 20_000, 3_000_000
MAX_TOKENS, MAX_CHARACTERS = 128, 2000  # a text's opening tells its topic
BLOCK_ROWS = 256
CACHED_ROWS = 150_000
NAME_TEMPLATES = {"{}": 0.5} | dict.fromkeys(  # with their weights
    ["This text is about {}.", "I have a question about {}", "{} news", "what is my {}?", "Topic: {}"], 0.1
)


def sample_rows(texts: Iterable[str], count: int = SAMPLE_ROWS, characters: int = SAMPLE_CHARACTERS) -> np.ndarray:
    """The positions of up to `count` distinct texts, in random order: fewer where long texts would be slow to embed.

    They are the texts with the lowest hashes, so a pool that is edited or reordered keeps its sample, and its cache.
    """
    found = np.fromiter(
        ((text_hash(text), len(text.strip())) for text in texts), [("key", np.uint64), ("size", np.int32)]
    )
    rows = np.unique(found["key"], return_index=True)[1]
    rows = rows[found["size"][rows] > 0][:count]
    return rows[np.cumsum(found["size"][rows].clip(max=4 * MAX_TOKENS)) <= characters]


def embed_in_templates(embed: Callable[[list[str]], np.ndarray], phrases: list[str]) -> np.ndarray:
    """[phrase, size]. A name lies nearer to its class's texts when it is averaged over some sentences that hold it."""
    embeddings = embed([template.format(phrase) for phrase in phrases for template in NAME_TEMPLATES])
    return np.array([*NAME_TEMPLATES.values()], np.float32) @ embeddings.reshape(len(phrases), len(NAME_TEMPLATES), -1)


class SentenceEncoder:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    @classmethod
    def for_texts(cls, texts: Sequence[str]) -> "SentenceEncoder":
        """The English encoder or the multilingual one, which is downloaded on first use."""
        spread = texts[:: max(1, len(texts) // 1000)]
        return cls(encoder_for(Counter(word for text in spread for word in re.findall(r"\w+", text[:MAX_CHARACTERS]))))

    @staticmethod
    def can_use(encoder: Encoder) -> bool:
        return json.loads((encoder.folder / "config.json").read_bytes()).get("model_type") == "bert"

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """[text, size], each of length 1. The cache holds hashes in place of texts, and only its owner can read it."""
        return VectorCache("sentences", self.encoder.folder, CACHED_ROWS, str(MAX_TOKENS)).vectors(texts, self._encode)

    def embed_classes(self, classes: Mapping[str, str | None]) -> np.ndarray:
        """[class, size], from each class's description, or else from its name."""
        phrases = [description or name.replace("_", " ") for name, description in classes.items()]
        return embed_in_templates(self.embed, phrases)

    @cached_property
    def _model(self) -> Any:
        import torch
        from transformers import AutoModel, BertModel

        try:
            model = load_model(AutoModel, self.encoder.folder, whole=False).eval()
            if type(model) is not BertModel:
                raise ValueError(f"expected a BERT encoder, but it is a {type(model).__name__}")
        except (OSError, ValueError) as error:
            raise NewsclfError(f"Cannot embed texts with '{self.encoder.name}': {str(error).splitlines()[0]}") from None
        for module in model.modules():
            if isinstance(module, torch.nn.Linear) and prefers_bfloat16(model.device):
                module.to(torch.bfloat16)
        return model

    def _encode(self, texts: list[str]) -> np.ndarray:
        from newsclf.packed.bert import embed_tokens

        model, blocks = self._model, []
        limit = min(MAX_TOKENS, model.config.max_position_embeddings)
        with progress("Embedding texts (cached afterwards)", len(texts)) as advance:
            for start in range(0, len(texts), BLOCK_ROWS):
                openings = [text[:MAX_CHARACTERS] for text in texts[start : start + BLOCK_ROWS]]
                ids = self.encoder.tokenizer(openings, truncation=True, max_length=limit).input_ids
                tokens = Ragged(np.concatenate(ids, dtype=np.int32), offsets_of([*map(len, ids)]))
                blocks.append(embed_tokens(model, tokens, model.pooler.dense.weight.dtype))
                advance(len(ids))
        return np.concatenate(blocks)
