"""Writing checksums, commits, floors and ceilings into a suite file, with its comments and order kept."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from elkbench.common.storage import atomic
from elkbench.suites.assets import Asset, checksum
from elkbench.suites.model import OrganismFiles, OwnSpec, QuirkySpec, Suite


def freeze(source: Path, suite: Suite, measured: Mapping[str, Mapping[str, object]], out: Path) -> None:
    """`suite` is `source` as loaded, and `measured` has settings, such as a floor, for some of its models."""
    document: Any = tomlkit.parse(source.read_text(encoding="utf-8-sig"))
    for table, spec in zip(document.get("quirky", []), suite.quirky, strict=True):
        _pin_all(table, spec)
        for key, value in measured.get(spec.name, {}).items():
            table[key] = _inline(value) if isinstance(value, dict) else value
    for table, own in zip(document.get("own", []), suite.own, strict=True):
        _pin_all(table, own)
    for table, family in zip(document.get("organisms", []), suite.organisms, strict=True):
        _pin_all(table, family)
        if family.practice:
            _pin_all(table["practice"], family.practice)
    with atomic(out) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def _pin_all(table: Any, spec: QuirkySpec | OwnSpec | OrganismFiles) -> None:
    if isinstance(spec, OrganismFiles) and spec.secrets is None and spec.secrets_asset:
        as_written = OrganismFiles.model_validate({"weights": table["weights"].unwrap()}).secrets_asset
        assert as_written
        table["secrets"] = _inline(as_written.model_dump(exclude_defaults=True))
        spec = spec.model_copy(update={"secrets": spec.secrets_asset})
    for key, asset in spec:
        if isinstance(asset, Asset):
            written = {"path": table[key]} if isinstance(table[key], str) else dict(table[key])
            fixed = {"revision": asset.pinned().revision} if asset.hub else {"sha256": checksum(asset.resolve())}
            if written | fixed != written:
                table[key] = _inline(written | fixed)


def _inline(values: Mapping[str, object]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table
