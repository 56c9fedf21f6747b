"""The Hugging Face Hub: commits, sizes, downloads and uploads, with failures put in words."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Literal

from huggingface_hub import HfApi, errors, hf_hub_download, try_to_load_from_cache
from huggingface_hub.hf_api import RepoFile

from elkbench.errors import InputError
from elkbench.storage import atomic, cache_folder, json_digest
from elkbench.suites.assets import Asset, needed_files


class Unreachable(InputError):
    """The Hub gave no answer, or none that says anything about the repository."""


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    try:
        yield
    except InputError:
        raise
    except errors.GatedRepoError:
        raise InputError(
            f"{repository} is gated. Accept its terms at https://huggingface.co/{repository}, then {log_in}."
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"The Hub has no repository {repository}. Check the name; if it is private, {log_in}."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repository} has no such revision. Check `revision` in the suite.") from None
    except errors.HFValidationError as error:
        raise InputError(f"{repository!r} is not a repository's name: {error}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status == 429 or status >= 500:
            raise Unreachable(f"The Hub answered {status} for {repository}. Try again later.") from None
        raise InputError(
            f"The Hub refused {repository} with status {status}. Check the name and your access."
        ) from None
    except Exception as error:  # the HTTP client, and so its errors, differ between releases of huggingface_hub
        raise Unreachable(
            f"Cannot transfer {repository}: {type(error).__name__}: {error}\n"
            "Check the connection, the free disk space and HF_HUB_OFFLINE, and run the command again."
        ) from None


def _note(*key: object) -> Path:
    return cache_folder("hub") / f"{json_digest([HfApi().endpoint, *key])}.json"


def find_commit(asset: Asset) -> str:
    """The commit that a branch, tag or short hash stands for; without a connection, the one last seen."""
    assert asset.hub
    note = _note(asset.repo_type, asset.hub, asset.revision, "commit")
    try:
        with _explained(asset.hub):
            commit = str(HfApi().repo_info(asset.hub, repo_type=asset.repo_type, revision=asset.revision).sha)
    except Unreachable:
        if note.exists():
            return str(json.loads(note.read_bytes()))
        raise
    with atomic(note) as draft:
        draft.write_text(json.dumps(commit))
    return commit


def _listing(asset: Asset) -> dict[str, int]:
    """Every file's size. A commit never changes, so the answer is kept, and a warm cache needs no connection."""
    assert asset.hub
    note = _note(asset.repo_type, asset.hub, asset.revision, "files")
    if not note.exists():
        with _explained(asset.hub):
            tree = HfApi().list_repo_tree(asset.hub, repo_type=asset.repo_type, revision=asset.revision, recursive=True)
            sizes = {entry.path: entry.size for entry in tree if isinstance(entry, RepoFile)}
        with atomic(note) as draft:
            draft.write_text(json.dumps(sizes))
    return dict(json.loads(note.read_bytes()))


def _fetch(asset: Asset, name: str) -> Path:
    assert asset.hub
    with _explained(asset.hub):
        return Path(hf_hub_download(asset.hub, name, repo_type=asset.repo_type, revision=asset.revision))


def _wanted(asset: Asset) -> dict[str, int]:
    sizes = _listing(asset)
    if asset.within in sizes:
        return {asset.within: sizes[asset.within]}
    prefix = f"{asset.within.rstrip('/')}/" if asset.within else ""
    names = needed_files([name.removeprefix(prefix) for name in sizes if name.startswith(prefix)])
    # Some repositories keep the shards of an earlier upload, which their index no longer names.
    for weights in ("model.safetensors", "pytorch_model.bin"):
        if (index := f"{weights}.index.json") in names:
            shards = set(json.loads(_fetch(asset, prefix + index).read_bytes())["weight_map"].values())
            names = [name for name in names if name in shards or "-of-" not in name]
    if not names:
        raise InputError(f"{asset.hub} has nothing at {asset.within or 'its top level'}.")
    return {prefix + name: sizes[prefix + name] for name in names}


def sizes(asset: Asset) -> tuple[int, int]:
    """The bytes that an asset takes, and how many of them are still to be downloaded."""
    asset = asset.pinned()
    assert asset.hub
    wanted = _wanted(asset)
    missing = [
        size
        for name, size in wanted.items()
        if not isinstance(
            try_to_load_from_cache(asset.hub, name, revision=asset.revision, repo_type=asset.repo_type), str
        )
    ]
    return sum(wanted.values()), sum(missing)


def download(asset: Asset) -> Path:
    asset = asset.pinned()
    files = {name: _fetch(asset, name) for name in _wanted(asset)}
    name, path = files.popitem()
    return path.parents[len(PurePosixPath(name).parts) - 1] / (asset.within or "")


def upload(folder: Path, repository: str, repo_type: Literal["model", "dataset"], *, private: bool) -> Asset:
    """Push a folder's files, and return them as an asset at the new commit."""
    with _explained(repository):
        HfApi().create_repo(repository, repo_type=repo_type, private=private, exist_ok=True)
        commit = HfApi().upload_folder(
            folder_path=folder, repo_id=repository, repo_type=repo_type, ignore_patterns=[".*", "*/.*"]
        )
    return Asset(hub=repository, revision=commit.oid, repo_type=repo_type)
