"""Scan a dbt project: find its artifacts and its warehouse."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from contrail.code.dbt.project import BUILT, PROJECT_FILE, DbtProject, Node
from contrail.code.dbt.settings import filled, parse_yaml
from contrail.scan.scanning import Source
from contrail.scan.sources.database.target import Target
from contrail.scan.sources.dbt import warehouse
from contrail.scan.sources.dbt.artifacts import read_catalog, read_manifest
from contrail.scan.sources.dbt.facts import ProjectFacts
from contrail.scan.sources.dbt.job_names import Runner
from contrail.scan.sources.dbt.profiles import Output, dbt_variable, find_output
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text


@dataclass(frozen=True)
class Options:
    target_path: Path | None = None
    profiles_dir: Path | None = None
    profile: str | None = None
    target: str | None = None
    warehouse: Target | None = None
    """In place of a profile."""
    namespace: str = "default"
    runner: Runner = field(default_factory=Runner)


def source(folder: Path, options: Options) -> Source:
    folder = Path(os.path.abspath(folder))
    if not (folder / PROJECT_FILE).is_file():
        raise ContrailError(f"{folder} is not a dbt project: it has no {PROJECT_FILE}")
    settings = parse_yaml(read_text(folder / PROJECT_FILE), str(folder / PROJECT_FILE))
    artifacts = folder / _target_path(settings, options)
    manifest = read_manifest(artifacts / "manifest.json")
    catalog = read_catalog(artifacts / "catalog.json")
    nodes = {key: entry.node() for key, entry in manifest.entries().items()}
    name = manifest.metadata.project_name or str(settings.get("name"))
    macros = manifest.macro_texts()
    adapter = manifest.metadata.adapter_type or ""

    databases = Counter(node.database for node in nodes.values() if node.kind in BUILT and node.database)
    database = min(databases, key=lambda each: (-databases[each], each), default=None)
    target = {"type": adapter}
    if options.warehouse:
        found = warehouse.at_address(options.warehouse, folder, database)
        if options.target:
            target["name"] = options.target
    else:
        output = find_output(folder, settings, options.profiles_dir, options.profile, options.target)
        target |= output.as_target()
        _refuse_other_target(output, adapter, list(nodes.values()), macros.get(name, {}))
        found = warehouse.of_output(output, adapter, folder, database)

    project = DbtProject(name, nodes, macros, settings, target)
    facts = ProjectFacts(folder, project, manifest, catalog, found, options.namespace, options.runner)
    return Source("dbt", f"{name}@{found.namespace}", facts.read)


def _target_path(settings: dict[str, Any], options: Options) -> Path:
    in_project = filled(settings.get("target-path"), os.environ, f"`target-path` in {PROJECT_FILE}")
    return Path(options.target_path or dbt_variable("TARGET_PATH") or str(in_project or "target"))


def _refuse_other_target(output: Output, adapter: str, nodes: list[Node], macros: Collection[str]) -> None:
    """A manifest does not name its target. With another target's server, every table would get a wrong name."""
    own = [node for node in nodes if node.kind == "model"]
    wanted = output.as_target()
    differs = (output.get("type") or adapter) != adapter
    for key in ("database", "schema"):
        # A model that sets neither has the target's, unless the project makes these names itself.
        if key in wanted and not any(macro.endswith(f"generate_{key}_name") for macro in macros):
            plain = [getattr(node, key) for node in own if not node.config.get(key)]
            differs |= any(name.casefold() != wanted[key].casefold() for name in plain if name)
    if differs:
        raise ContrailError(
            f"the manifest was not made for the target {output.name!r}: its adapter, database or schema differs. "
            "Pass the --target that dbt had, run `dbt parse` again, or name the warehouse with --warehouse."
        )
