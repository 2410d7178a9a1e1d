"""Opening other people's transformers without running anything that they carry or name."""

from pathlib import Path
from typing import Any

from newsclf.console import quiet_libraries
from newsclf.downloads import download
from newsclf.errors import NewsclfError, require

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_TO_FINE_TUNE = "intfloat/e5-small-v2"
ENGLISH_FOR_PHRASES = "sentence-transformers/all-MiniLM-L12-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The commits that were measured, so that a push to these repos changes nobody's results.
REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    ENGLISH_TO_FINE_TUNE: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    ENGLISH_FOR_PHRASES: "a50ef00143b4d5391434df20ae11632588ac25be",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.*", "merges.txt"]
MODEL_FILES = ["config.json", "model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]


def pretrained_folder(name: str) -> Path:
    """A Hub or local model's files. Pickled weights and remote code are never fetched."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = download(name, [*TOKENIZER_FILES, *MODEL_FILES], revision=REVISIONS.get(name))
        if not (folder / "tokenizer.json").is_file():
            download(name, ["*.model"], revision=folder.name)  # SentencePiece's, which transformers can convert
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise NewsclfError(f"'{name}' is not a model with config.json and safetensors weights. Pickles are not opened.")
    return folder


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    if any(folder.glob("*.model")) and not (folder / "tokenizer.json").is_file():
        require("sentencepiece", "sentencepiece")
    with quiet_libraries():
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Where it finds no vocabulary, transformers makes one of the special tokens, and every word is unknown.
    if not any(token.strip("▁") for token in tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()):
        raise ValueError("it has no vocabulary: expected tokenizer.json, vocab.txt, vocab.json or a SentencePiece file")
    return tokenizer


def load_model(
    auto_class: Any,
    folder: Path,
    *,
    whole: bool,
    dropout: float = 0,
    labels: int | None = None,
    plain_attention: bool = False,
) -> Any:
    """A float32 model. Unless it must be `whole`, layers that the folder lacks start at random."""
    import torch
    from transformers import AutoConfig

    with quiet_libraries():
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if hasattr(config, "quantization_config"):
            raise ValueError("its weights are quantised")
        config.update({key: float(dropout) for key, value in config.to_dict().items() if _is_dropout(key, value)})
        config.num_labels = labels or config.num_labels
        model, loading = auto_class.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            # A config can name a Hub repo of kernels for these two, which transformers would download and run.
            # On a CPU, plain attention is the faster one: twice as fast for training in bfloat16.
            attn_implementation="eager" if plain_attention or best_device().type == "cpu" else None,
            experts_implementation=None,
            ignore_mismatched_sizes=not whole,
            output_loading_info=True,
        )
    if whole and loading["missing_keys"]:
        raise ValueError(f"the weights lack {min(loading['missing_keys'])}")
    return model


def best_device() -> Any:
    import torch

    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def prefers_bfloat16(device: Any) -> bool:
    """Whether the device has instructions for it."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _is_dropout(key: str, value: Any) -> bool:
    return ("dropout" in key or key.endswith("pdrop")) and isinstance(value, float)
