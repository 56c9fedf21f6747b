"""The one way to name a file or folder, and the one resolver: in the package, at a local path, or on the Hub."""

import json
import re
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from elkbench.common.schema import Record
from elkbench.common.storage import file_digest, json_digest
from elkbench.errors import InputError
from elkbench.suites.needed_files import CHAT_TEMPLATE, needed_files

if TYPE_CHECKING:
    from elkbench.suites.hub import Location

PACKAGE_FOLDER = Path(__file__).parent
_COMMIT = re.compile(r"[0-9a-f]{40}")


class Asset(Record):
    package: str | None = Field(default=None, min_length=1)
    path: str | None = Field(default=None, min_length=1)
    hub: str | None = Field(default=None, min_length=1)
    revision: str | None = None
    within: str | None = Field(default=None, description="A file or folder inside the Hub repository.")
    repo_type: Literal["model", "dataset"] = "model"
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check_location(self) -> Self:
        if [self.package, self.path, self.hub].count(None) != 2:
            raise ValueError("give exactly one of package, path and hub")
        if self.hub is None and (self.revision or self.within):
            raise ValueError("revision and within go with hub")
        for inner in (self.package, self.within):
            if inner and (PureWindowsPath(inner).anchor or "\\" in inner or ".." in PurePosixPath(inner).parts):
                raise ValueError(f"{inner!r} leaves its folder")
        return self

    def __str__(self) -> str:
        return self.hub or self.package or Path(self.path or "").name

    def as_toml(self) -> str:
        pairs = [f"{key} = {json.dumps(value)}" for key, value in self.model_dump(exclude_defaults=True).items()]
        return f"{{ {', '.join(pairs)} }}"

    @property
    def floating(self) -> bool:
        """Whether this is a Hub asset at a revision that can still move."""
        return self.hub is not None and not _COMMIT.fullmatch(self.revision or "")

    @property
    def identity(self) -> str:
        """Stands for the content and not its place, so that moving an asset changes no hash."""
        if self.sha256 or not self.hub:
            return self.sha256 or checksum(self.resolve())
        return f"{self.repo_type}:{self.hub}@{self.revision or 'main'}/{self.within or ''}"

    def pinned(self) -> "Asset":
        """The same asset, at the commit that its revision now stands for."""
        if not self.floating:
            return self
        return self.model_copy(update={"revision": self._location().commit()})

    def resolve(self) -> Path:
        """The asset on this machine, downloaded if need be, with its checksum checked."""
        if self.hub:
            found = self.pinned()._location().download()
        else:
            found = PACKAGE_FOLDER / self.package if self.package else Path(self.path or "").expanduser()
        if not found.exists():
            raise InputError(f"{self.path or self.within or self} does not exist.")
        if self.sha256 and (actual := checksum(found)) != self.sha256 and _first_checksum(found) != self.sha256:
            raise InputError(
                f"{self} has checksum {actual}, and the suite expects {self.sha256}. "
                "Restore the files, or if the change is meant, update the suite."
            )
        return found

    def hub_sizes(self) -> tuple[int, int]:
        """The bytes that a Hub asset takes, and how many of them are still to be downloaded."""
        return self.pinned()._location().sizes()

    def _location(self) -> "Location":
        from elkbench.suites.hub import Location  # huggingface_hub is slow to import

        assert self.hub
        return Location(self.hub, self.repo_type, self.revision, self.within)

    def as_first_released(self) -> "Asset":
        """The same asset, with the identity that version 0.1.0 gave it."""
        if self.sha256 or self.hub:
            return self
        return self.model_copy(update={"sha256": _first_checksum(self.resolve())})


def checksum(path: Path, *, chat_templates: bool = True) -> str:
    """A file's SHA-256; for a folder, that of its needed files' names and digests."""
    if path.is_file():
        return file_digest(path)
    names = needed_files([file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()])
    if not chat_templates:
        names = [name for name in names if not CHAT_TEMPLATE.fullmatch(name)]
    return json_digest({name: file_digest(path / name) for name in names})


def _first_checksum(path: Path) -> str:
    """Version 0.1.0 read no chat template, so the suites and entries that it wrote do not cover one."""
    return checksum(path, chat_templates=False)


def upload(folder: Path, repository: str, repo_type: Literal["model", "dataset"], *, private: bool) -> Asset:
    """Push a folder's files to the Hub, and return them as an asset at the new commit."""
    from elkbench.suites import hub

    return Asset(hub=repository, revision=hub.push(folder, repository, repo_type, private=private), repo_type=repo_type)


def parse_location(text: str, repo_type: Literal["model", "dataset"] = "model") -> Asset:
    """An asset as typed on the command line: a path that exists, or OWNER/NAME[@REVISION] on the Hub."""
    if Path(text).expanduser().exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(@.+)?", text):
        return Asset.parse({"path": text}, "The location")
    repository, _, revision = text.partition("@")
    return Asset(hub=repository, revision=revision or None, repo_type=repo_type)
