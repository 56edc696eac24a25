"""The views or the explores of a model, each with its refinements and with what it extends."""

from collections.abc import Iterable, Sequence
from typing import Any

from contrail.scan.sources.bi.uses import UnreadError
from contrail.scan.sources.looker.project import Block, File, blocks, texts

_BY_NAME = ("dimensions", "dimension_groups", "measures", "filters", "parameters", "sets", "joins", "columns")
_ADDITIVE = ("extends__all", "filters__all", "access_filters", "links", "actions", "allowed_values")
_RIVALS = {"sql_table_name": "derived_table", "derived_table": "sql_table_name"}
_RIVALS |= {"sql": "explore_source", "explore_source": "sql", "sql_on": "foreign_key", "foreign_key": "sql_on"}


class Definitions:
    def __init__(self, files: Sequence[File], kind: str) -> None:
        self._broken = [file for file in files if file.problem]
        self._own: dict[str, Block] = {}
        self._whole: dict[str, Block | None] = {}
        found = [block for file in files for block in blocks(file.content, kind) if "name" in block]
        for block in found:
            if not block["name"].startswith("+"):
                self._own[block["name"]] = block
        for block in found:
            name = block["name"][1:]
            if block["name"].startswith("+"):
                # Without what it refines, as from a project that is not at hand, it is only a part.
                refined = self._own.get(name, {"is_partial": True})
                self._own[name] = _merged(refined, block) | {"name": name}

    def names(self) -> list[str]:
        """Of those that are more than a base for others."""
        return sorted(name for name, block in self._own.items() if block.get("extension") != "required")

    def get(self, name: str) -> Block | None:
        """`is_partial` is set in one that refines or extends what is missing."""
        for file in self._broken:
            if file.may_define is None or name in file.may_define:
                raise UnreadError(f"it may need {file.name}")
        if name not in self._whole and name in self._own:
            self._whole[name] = None  # for one that extends itself
            try:
                whole = self._extended(self._own[name])
            finally:
                del self._whole[name]
            self._whole[name] = whole
        return self._whole.get(name)

    def _extended(self, own: Block) -> Block:
        whole: Block = {}
        for name in texts(own, "extends__all"):
            whole = _merged(whole, self.get(name) or {"is_partial": True})
        return _merged(whole, own)


def _merged(base: Block, later: Block) -> Block:
    replaced = {_RIVALS[key] for key in later.keys() & _RIVALS.keys()}
    merged = {key: value for key, value in base.items() if key not in replaced}
    for key, value in later.items():
        merged[key] = _merged_value(key, merged.get(key), value)
    return merged


def _merged_value(key: str, base: Any, later: Any) -> Any:
    if type(base) is not type(later):
        return later
    if isinstance(later, str):
        return later.replace("${EXTENDED}", base)
    if isinstance(later, dict):
        return _merged(base, later)
    if key in _ADDITIVE:
        return [*base, *(each for each in later if each not in base)]
    return _merged_by_name([*base, *later]) if key in _BY_NAME else later


def _merged_by_name(members: Iterable[Any]) -> list[Block]:
    by_name: dict[str, Block] = {}
    for member in members:
        if isinstance(member, dict):
            name = str(member.get("name"))
            by_name[name] = _merged(by_name.get(name, {}), member)
    return list(by_name.values())
