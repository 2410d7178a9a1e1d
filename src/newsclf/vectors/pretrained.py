"""Opening other people's transformers without running anything that they carry or name."""

from pathlib import Path
from typing import Any

from newsclf.console import quiet_libraries
from newsclf.downloads import download
from newsclf.errors import NewsclfError

TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.*", "merges.txt"]
MODEL_FILES = ["config.json", "model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]


def pretrained_folder(name: str) -> Path:
    """A Hub or local model's files. Pickled weights and remote code are never fetched."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = download(name, [*TOKENIZER_FILES, *MODEL_FILES])
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise NewsclfError(f"'{name}' is not a model with config.json and safetensors weights. Pickles are not opened.")
    return folder


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    with quiet_libraries():
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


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
        # These settings can name a Hub repo of kernels, which transformers would download and run.
        # On a CPU, plain attention is the faster one: twice as fast for training in bfloat16.
        config._attn_implementation = "eager" if plain_attention or best_device().type == "cpu" else None
        config._experts_implementation = None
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
            ignore_mismatched_sizes=not whole,
            output_loading_info=True,
        )
    if whole and loading["missing_keys"]:
        raise ValueError(f"the weights lack {min(loading['missing_keys'])}")
    return model


def best_device() -> Any:
    import torch

    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def _is_dropout(key: str, value: Any) -> bool:
    return ("dropout" in key or key.endswith("pdrop")) and isinstance(value, float)
