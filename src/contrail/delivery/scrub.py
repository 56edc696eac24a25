"""Take secrets and users' data values out of an OpenLineage event, before it goes anywhere."""

import ast
import json
import logging
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from contrail.delivery.dataset_names import DatasetNames
from contrail.delivery.masks import MASK, Masks, mask_shell
from contrail.delivery.observation import ObservationScrubber
from contrail.delivery.repeats import without_repeats
from contrail.model.facets import OBSERVATION, PRODUCER, Json
from contrail.privacy.decisions import Decisions
from contrail.privacy.errors import Wording
from contrail.privacy.paths import Paths
from contrail.privacy.user_code import UserCode
from contrail.support import settings
from contrail.support.errors import ContrailError

REVEALABLE = ("sql_literals", "run_conf", "task_parameters", "source_code", "shell_commands", "error_text")

# These hold names, and a value that happens to equal a name must not change it.
_STRUCTURAL_FACETS = frozenset(
    {
        *("parent", "parentRun", "nominalTime", "processing_engine", "jobType", "airflowState", "airflow_mappedTask"),
        *("schema", "columnLineage", "lineage", "symlinks", "lifecycleStateChange"),
        *("ownership", "tags", "documentation"),
    }
)
_IDENTITY_KEYS = frozenset({"namespace", "name", "field", "runId", "dag_id", "task_id", "run_id", "taskUuid"})
_SAFE_TASK_FIELD = re.compile(
    r"task_id|task_group|owner|queue|pool|trigger_rule|run_as_user|operator_\w+|(?:up|down)stream_task_ids|sla"
    r"|execution_timeout|max_retry_delay|(?:trigger|external)_(?:dag|task|task_group)_ids?|database|table_name_with_schema"
)
_SAFE_TASK_NUMBER = re.compile(r"retries|priority_weight|retry_exponential_backoff|max_active_\w+")
_COUNTING_CHECK = re.compile(r"null|unique|distinct|count", re.IGNORECASE)
_FREE_FORM_KEYS = frozenset(
    {"note", "extra", "asset_event_extra", "rendered_map_index", "callback_def", "partition_key"}
)
_ASSET_KEYS = frozenset({"name", "uri", "asset_uri", "dataset_uri"})
_FOLDER_VALUE = re.compile(r"(/[\w.-]+=)[^/]+")
_WORDLESS = re.compile(r"'[^']*'|\W*")


def revealed() -> frozenset[str]:
    """What `[contrail] reveal` lets through. Secrets never are."""
    names = frozenset(re.findall(r"[^\s,]+", (settings.setting("reveal") or "").lower()))
    if unknown := sorted(names - set(REVEALABLE)):
        raise ContrailError(f"[contrail] reveal has {', '.join(unknown)}, but takes only {', '.join(REVEALABLE)}")
    return names


def revealed_if_valid() -> frozenset[str]:
    """For a running task, which a typo in the setting must cost no lineage."""
    try:
        return revealed()
    except ContrailError as error:
        logging.getLogger("contrail").warning("Contrail reveals nothing: %s.", error)
        return frozenset()


class Scrubber:
    def __init__(
        self,
        secrets: Collection[str] = (),
        values: Collection[str] = (),
        reveal: Collection[str] = (),
        *,
        code: UserCode | None = None,
        decisions: Decisions | None = None,
        errors: Collection[BaseException] = (),
        parameters: Json | None = None,
        conf: Json | None = None,
    ) -> None:
        """`code`, `errors`, `parameters` and `conf` are those of the task or program that the events tell of."""
        self._wording = Wording(code, errors)
        self._paths = Paths(code, decisions or Decisions())
        self._parameters = parameters
        self._conf = conf
        self._masks = Masks(secrets, values)
        self._names = DatasetNames(self._paths, self._masks)
        self._observation = ObservationScrubber(self._names, self._paths, self._masks, code)
        self._reveal = reveal
        self._rules: dict[str, Callable[[Json], Json | None]] = {
            "airflow": self._airflow,
            "airflowDagRun": self._airflow,
            "jobDependencies": self._airflow,
            "unknownSourceAttribute": self._airflow,
            "sql": self._sql,
            "sourceCode": self._source_code,
            "errorMessage": self._error,
            "extractionError": lambda facet: facet | {"errors": list(map(self._error, facet.get("errors", [])))},
            "dataQualityAssertions": lambda facet: facet | {"assertions": list(map(self._check, facet["assertions"]))},
            "test": lambda facet: facet | {"tests": list(map(self._check, facet["tests"]))},
        }

    def event(self, event: Json, *, has_data: bool = False, own_reason: str | None = None) -> Json:
        """`has_data` tells that the task holds data which the event does not show, such as an XCom at its start.

        So does each gap, but for the one whose reason is `own_reason`: that only says that this event is short.
        """
        event = _strict_json(event)
        if "run_conf" in self._reveal:  # a run's conf overrides a task's params, so this covers them too
            self._paths.add_names(leaves([self._conf, self._parameters]))
        else:
            self._learn_values(event)
        self._names.learn(event, has_data=has_data, own_reason=own_reason)
        self._learn_names(event)
        scrubbed = dict(event)
        for part in ("run", "job", "dataset"):
            if event.get(part):
                scrubbed[part] = self._with_facets(event[part])
        for side in ("inputs", "outputs"):
            if event.get(side):
                scrubbed[side] = without_repeats([self._with_facets(dataset) for dataset in event[side]])
        return scrubbed

    def _learn_values(self, event: Json) -> None:
        confs = [self._conf]
        for facet in (event.get("run") or {}).get("facets", {}).values():
            if isinstance(facet, dict) and isinstance(dag_run := facet.get("dagRun"), dict):
                confs.append(dag_run.get("conf"))
        for conf in confs:
            self._masks.add_run_conf(set(leaves(conf)))
            self._paths.add_settings(conf)
        if "task_parameters" in self._reveal:
            self._paths.add_names(leaves(self._parameters))
        else:
            self._paths.add_settings(self._parameters)

    def _learn_names(self, event: Json) -> None:
        """Before an error quotes one."""
        if not {"errorMessage", "extractionError"} & (event.get("run") or {}).get("facets", {}).keys():
            return
        job = event.get("job") or {}
        self._wording.add_names([str(job.get("name"))])
        for dataset in (*(event.get("outputs") or ()), *(event.get("inputs") or ())):
            schema = self._facet("schema", (dataset.get("facets") or {}).get("schema")) or {}
            columns = [str(column.get("name")) for column in schema.get("fields") or ()]
            self._wording.add_names([str(self._names.renamed(dataset).get("name")), *columns])
        if "sql" in (job.get("facets") or {}) and "sql_literals" not in self._reveal:
            self._wording.add_names([(self._facet("sql", job["facets"]["sql"]) or {}).get("query", "")])

    def _with_facets(self, owner: Json) -> Json:
        scrubbed = self._names.renamed(owner)
        for group in ("facets", "inputFacets", "outputFacets"):
            if owner.get(group):
                facets = ((name, self._facet(name, facet)) for name, facet in owner[group].items())
                scrubbed[group] = {name: facet for name, facet in facets if facet is not None}
        return scrubbed

    def _facet(self, name: str, facet: Any) -> Any:
        try:
            if name == OBSERVATION:
                return self._observation.facet(facet)
            if name in self._rules:
                return self._texts(self._rules[name](facet), self._masks.secrets)
        except Exception:
            return None  # what has not the expected shape cannot be told safe
        is_structural = name in _STRUCTURAL_FACETS or name.startswith("contrail_")
        return self._texts(facet, self._masks.secrets if is_structural else self._free_text)

    def _free_text(self, text: str) -> str:
        return self._masks.known_values(self._paths.in_known_paths(text))

    def _texts(self, value: Any, mask: Callable[[str], str]) -> Any:
        if isinstance(value, str):
            return mask(value)
        if isinstance(value, list | tuple):
            return [self._texts(item, mask) for item in value]
        if not isinstance(value, dict):
            return value
        kept = _IDENTITY_KEYS if mask == self._masks.secrets else ()
        return {
            key: item
            if key in ("_producer", "_schemaURL") or (key in kept and isinstance(item, str))
            else self._texts(item, mask)
            for key, item in self._names.renamed(value).items()
        }

    def _airflow(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._airflow(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {key: self._airflow_field(key, item) for key, item in value.items()}

    def _airflow_field(self, key: str, value: Any) -> Any:
        if key in ("tasks", "taskGroups"):  # keyed by the DAG's own ids, and free of values
            return value
        if key == "conf":
            return value if "run_conf" in self._reveal else _hollow(value)
        if key in _ASSET_KEYS and isinstance(value, str) and "/" in value:
            return self._asset(value)
        if "task_parameters" in self._reveal:
            return self._airflow(value)
        if key in ("task", "properties") and isinstance(value, dict):
            return {name: self._task_field(name, item) for name, item in value.items()}
        return _hollow(value) if key in _FREE_FORM_KEYS else self._airflow(value)

    def _asset(self, uri: str) -> str:
        """An Asset that is made at run time may have a value in its URI, which is by default its name too."""
        uri = self._masks.secrets(uri)
        if "task_parameters" in self._reveal:
            return uri
        return _FOLDER_VALUE.sub(rf"\1{MASK}", self._names.of_uri(uri))

    def _task_field(self, name: str, value: Any) -> Any:
        if name in ("inlets", "outlets") and isinstance(value, str):
            try:  # the provider sends these as the text of a Python list
                return str(self._airflow(ast.literal_eval(value)))
            except (ValueError, SyntaxError):
                return MASK
        is_safe = isinstance(value, bool) or _SAFE_TASK_FIELD.fullmatch(name) or _SAFE_TASK_NUMBER.fullmatch(name)
        return value if is_safe else _hollow(value)

    def _sql(self, facet: Json) -> Json:
        query = facet["query"]
        if facet.get("_producer") != PRODUCER:  # ours is masked statement by statement, each in its own dialect
            query = self.sql(query, facet.get("dialect"))
        if "sql_literals" not in self._reveal:
            query = self._names.in_sql(query)
        return facet | {"query": query}

    def sql(self, query: str, dialect: str | None = None) -> str:
        if "sql_literals" in self._reveal:
            return query
        from contrail.sql import mask

        return mask(query, dialect)

    def _source_code(self, facet: Json) -> Json | None:
        if facet["language"] in ("bash", "sh", "shell"):
            return (
                facet if "shell_commands" in self._reveal else facet | {"sourceCode": mask_shell(facet["sourceCode"])}
            )
        return facet if "source_code" in self._reveal else None

    def _error(self, facet: Json) -> Json:
        if "error_text" in self._reveal:
            return facet
        masks: dict[str, Callable[[str], str]] = {
            "message": self._message,
            "errorMessage": self._message,
            "stackTrace": lambda trace: self._masks.stack_trace(trace, self._wording),
            "task": lambda task: task if re.fullmatch(r"[\w.:]*", task) else MASK,  # often a whole SQL statement
        }
        return {key: masks[key](value) if key in masks and value else value for key, value in facet.items()}

    def _message(self, message: str) -> str:
        """One that has no words of its own, as a `KeyError` has none, gets its exception's type."""
        masked = self._masks.error(message, self._wording)
        kind = self._wording.type_of(message)
        return f"{kind}: {masked}" if kind and _WORDLESS.fullmatch(masked) else masked

    def _check(self, check: Json) -> Json:
        """A data quality check. A count is a statistic, but a maximum is somebody's value."""
        scrubbed = dict(check)
        counts = _COUNTING_CHECK.search(str(check.get("assertion") or check.get("type")))
        for key in check.keys() & {"expected", "actual", "description"}:
            is_safe = (counts or key != "actual") and re.fullmatch(r"[-+<>=\d\s.,e\[\]]*|True|False", str(check[key]))
            scrubbed[key] = check[key] if is_safe else MASK
        if "params" in check:
            scrubbed["params"] = {k: v if k.startswith("tested_") else _hollow(v) for k, v in check["params"].items()}
        if "content" in check:
            scrubbed["content"] = self.sql(check["content"])
        return scrubbed


def _strict_json(event: Json) -> Json:
    """Without what no store would take: other objects, NaN, and the lone surrogates of undecodable file names."""
    text = json.dumps(event, ensure_ascii=False, skipkeys=True, default=lambda value: f"<{type(value).__name__}>")
    strict: Json = json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)
    return strict


def _hollow(value: Any) -> Any:
    """A value's top-level keys, and nothing else of it."""
    if value in (None, "", "[]") or value == {}:
        return value
    return dict.fromkeys(value, MASK) if isinstance(value, dict) else MASK


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
