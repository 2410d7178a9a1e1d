"""Data that `datasets` loads: from the Hub, or from a folder written by `save_to_disk`."""

from pathlib import Path
from typing import Any

from newsclf import downloads
from newsclf.console import dataset_bars
from newsclf.data.schema import how_to_set
from newsclf.errors import NewsclfError


def is_saved_dataset(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or any(folder.glob("data-*.arrow"))


@dataset_bars()
def load_saved(folder: Path) -> Any:
    import datasets

    try:
        return datasets.load_from_disk(str(folder))
    except (OSError, ValueError, KeyError) as error:
        raise NewsclfError(f"The dataset in {folder} cannot be loaded ({error}). Save it again.") from None


@dataset_bars()
def load_from_hub(repo: str, subset: str | None) -> Any:
    import datasets

    try:
        downloads.list_files(repo, repo_type="dataset")
    except downloads.HubUnavailable as unavailable:
        try:
            return _load_cached(repo, subset)
        except OSError, ValueError:
            raise unavailable from None
    try:
        return datasets.load_dataset(repo, subset)
    except ConnectionError as error:
        raise downloads.HubUnavailable(f"The download of '{repo}' failed ({error}). Try again.") from None
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        reason = " ".join(str(error).split("Example of usage")[0].split())
        how = how_to_set("data.subset=NAME", "the downloaded files of one")
        fix = f" If it has subsets, give {how}." if isinstance(error, ValueError) else ""
        raise NewsclfError(f"The dataset '{repo}' cannot be loaded: {reason}{fix}") from None


def _load_cached(repo: str, subset: str | None) -> Any:
    """`load_dataset` comes to its cache only after the retries that we are avoiding, so ask the cache's builder."""
    from datasets.packaged_modules.cache.cache import Cache

    name = repo.rpartition("/")[2]
    return Cache(repo_id=repo, dataset_name=name, config_name=subset, version="auto", hash="auto").as_dataset()
