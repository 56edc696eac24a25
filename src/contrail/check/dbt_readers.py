"""What in the repository's dbt projects reads a lost table or column."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Final

from contrail.answers.questions.readers import Claim, Reader
from contrail.answers.questions.tables import Table
from contrail.check.dbt_models import Model
from contrail.check.dbt_revision import DbtRevision
from contrail.check.losses import Found, Loss
from contrail.check.names import counterpart, key_of
from contrail.check.needs import Use
from contrail.check.table_names import TableNames
from contrail.code.dbt.project import WORD, listed, mapping
from contrail.code.scripts import readable

_JOB_TYPES: Final = ("MODEL", "SNAPSHOT", "SEED", "TEST", "SQL")
_KEY: Final = re.compile(r"\bdbt_[0-9a-f]{16}\.\w+")
_TEST_TASK: Final = re.compile(r"(\w+)[._]test$")
"""As Cosmos names the task that runs a model's tests."""


class DbtReaders:
    def __init__(self, base: DbtRevision, head: DbtRevision, table_names: TableNames) -> None:
        self._base = base
        self._head = head
        self._names = table_names

    def follow(self, loss: Loss, found: Found) -> list[Claim]:
        """Return the claims that keep the store from following the same models, whose SQL it has as it was."""
        keys = self._keys(loss, self._head)
        unsure = set()
        for model, own_keys in self._candidates(loss, keys).items():
            use = model.use(own_keys, loss.column, lambda key: loss.column in self._head.columns(key).names)
            if use and loss.only_for in (None, model.key):
                self._add_model(model, use, loss, found)
            if use and use.how == "maybe":
                unsure.add(model.key)
        if not loss.only_for:
            self._add_properties(keys, loss, found)
        if not loss.last_name:
            return []
        judged = (model for model in self._readers_at_base(loss) if model.key not in unsure)
        return [Claim("stopped", outputs=[each["id"] for model in judged for each in self._names.datasets_of(model)])]

    def _keys(self, loss: Loss, revision: DbtRevision) -> set[str]:
        """Its own, and those of the sources that are its table."""
        namesakes = revision.by_table_name.get(loss.last_name, ())
        sources = (each for each in namesakes if each.node.kind == "source" and self._is_table(each.table or "", loss))
        return {*filter(None, [loss.key]), *(each.key for each in sources)}

    def _is_table(self, name: str, loss: Loss) -> bool:
        if loss.model:
            return self._names.is_table_of(loss.model, name)
        return bool(counterpart(loss.table or "", [name]))

    def _candidates(self, loss: Loss, keys: set[str]) -> dict[Model, set[str]]:
        """Each with what it calls the table."""
        candidates = {child: set(keys) for key in sorted(keys) for child in self._head.children(key)}
        for model in self._by_word.get(loss.last_name, ()):  # It may name the table without `ref()`.
            reads = {key_of(node) for statement in model.needs.statements for node in statement.step.reads}
            own = {name for name in reads - model.parents - {model.key} if self._is_table(name, loss)}
            if own or (not model.is_read and model.parents.isdisjoint(keys) and self._names_bare(model, loss)):
                candidates[model] = keys | own
        for model in self._reading_anything if keys else ():
            candidates.setdefault(model, keys)
        return candidates

    def _names_bare(self, model: Model, loss: Loss) -> bool:
        """Whether code that could not be read has the table's name where SQL would have it."""
        name = rf"(?:\.|\b(?:from|join)\s+)[\"`]?{re.escape(loss.last_name)}\b"
        return re.search(name, _plain_text(model), re.IGNORECASE) is not None

    @cached_property
    def _by_word(self) -> dict[str, list[Model]]:
        found = defaultdict(list)
        for model in self._head.models.values():
            for word in set(WORD.findall(_plain_text(model))):
                found[word].append(model)
        return found

    @cached_property
    def _reading_anything(self) -> list[Model]:
        return [model for model in self._head.models.values() if model.may_read_anything]

    def _add_model(self, model: Model, use: Use, loss: Loss, found: Found) -> None:
        is_passed_on = use.how == "passes" and loss.is_gone
        is_certain = use.how != "maybe"
        if model.node.kind == "test":
            # dbt switches off a test whose model is gone, with only a warning.
            is_switched_off = loss.is_gone and loss.column is None
            if use.how != "passes" and loss.is_gone:
                found.add(loss, model.label, "dbt test", is_certain=is_certain and not is_switched_off)
            return
        if not is_passed_on:
            found.add(loss, model.label, f"dbt {model.node.kind}", is_certain=is_certain, owners=_owners(model))
        for table, column in use.reaches:
            if table == model.key:
                onward = replace(loss.then(model.label, column, is_certain=is_certain), key=table, model=model)
            else:  # which a hook fills
                onward = replace(loss.then(readable(table), column, is_certain=is_certain), table=table)
            found.waiting.append(replace(onward, is_gone=is_passed_on))

    def _add_properties(self, keys: set[str], loss: Loss, found: Found) -> None:
        """Behind a model that fails, only consumers are worth listing."""
        for each in (each for key in sorted(keys) for each in self._head.properties.get(key, ())):
            use = each.use(loss.column)
            if not use or not (loss.is_gone or each.is_consumer):
                continue
            is_switched_off = each.type == "dbt test" and each.key not in self._head.models
            is_certain = use.how == "needs" and not is_switched_off
            found.add(loss, each.name, each.type, is_certain=is_certain, owners=each.owners, consumer=each.is_consumer)
        model = self._head.models.get(loss.key or "")
        if model and loss.column and loss.is_gone:
            for setting in model.settings_naming(loss.column):
                found.add(loss, f"{setting} of {model.label}", "dbt setting", is_certain=setting != "hook")

    def _readers_at_base(self, loss: Loss) -> Iterator[Model]:
        """With those that read it through ephemeral models, which the store does not have."""
        own = [loss.model.key] if loss.model else []
        waiting = [*self._keys(loss, self._base), *own]
        seen = set(waiting)
        yield from filter(None, map(self._base.models.get, own))  # An incremental model reads itself.
        while waiting:
            for child in self._base.children(waiting.pop()):
                yield child
                if not child.table and child.key not in seen:
                    seen.add(child.key)
                    waiting.append(child.key)

    def stands_for(self, job: Reader, dataset: Table) -> bool:
        """Whether a job in the store is one of the models, tests or exposures that are followed here."""
        packages = self._packages
        if job["consumer"]:
            return job["namespace"].removeprefix("dbt://") in packages and job["namespace"].startswith("dbt://")
        if job["type"] in _JOB_TYPES:
            return not packages.isdisjoint(job["name"].split(".")[1:-1])
        if job["path"][-1]["name"] or not packages:
            return False
        # A task that only reads the table runs its tests, if it has their name or also builds the table.
        tested = _TEST_TASK.search(job["name"])
        is_built_by_dbt = dataset["name"].lower().rpartition(".")[2] in self._built
        return is_built_by_dbt and (job["name"] in dataset["writers"] or bool(tested and tested[1] in self._built))

    @cached_property
    def _packages(self) -> set[str]:
        return {model.node.package for model in self._base.models.values()}

    @cached_property
    def _built(self) -> set[str]:
        built = (model for model in self._base.models.values() if model.node.kind != "source")
        return {name for model in built for name in (model.node.name, model.table) if name}


def _plain_text(model: Model) -> str:
    """Its code, without the names that `ref()` and `source()` have given."""
    return _KEY.sub("", " ".join([*model.queries, *model.hooks, model.unseen]).lower())


def _owners(model: Model) -> list[str]:
    meta = mapping(model.node.properties.get("meta")) | mapping(model.config.get("meta"))
    return [name for name in listed(meta.get("owner")) if isinstance(name, str)]
