"""Give a Spark submit the OpenLineage listener, its parent run and a transport, as far as it has none."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from contrail.airflow.compat import provider, runtime
from contrail.airflow.events import routes
from contrail.airflow.programs.launch import Launch, Task
from contrail.airflow.programs.spark_submit import Submit
from contrail.delivery import scrub
from contrail.model.facets import Json
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.shell.programs import SPARK_LISTENER, SPARK_PROGRAMS
from contrail.support import settings
from contrail.support.errors import ContrailError

log = logging.getLogger("contrail")

LISTENER_VERSION = "1.53.0"

_LISTENERS = "spark.extraListeners"
_JAR = "spark.contrail.listenerJar"
"""Marks a submit that `spark_conf` has asked lineage for."""
_OPENLINEAGE = "spark.openlineage."
_ARTIFACT = "openlineage-spark"
_MAVEN_COORDINATES = re.compile(r"[\w.-]+:[\w.-]+:[\w.-]+")
_AIRFLOWS_NAMES = ("arrow-spark", "default-name", "airflow-spark-jdbc")
_FACETS_WITH_VALUES = {"sql": "sql_literals", "errorMessage": "error_text"}
"""What a driver must leave out where nothing scrubs its events, unless `[contrail] reveal` names it."""


def spark_conf(conf: Mapping[str, Any] | None = None, *, jar: str | None = None) -> dict[str, Any]:
    """`conf` with the OpenLineage listener added, for one of Airflow's Spark operators or hooks.

    The jar, the parent run and the transport follow when the task submits, so no rendered field holds them. `jar` takes
    the place of `[contrail] spark_listener_jar`. Where Contrail is turned off, the result is `conf` alone.
    """
    given = dict(conf or {})
    listeners = _split(given.get(_LISTENERS))
    if settings.switch("disabled") or routes.provider_is_switched_off():
        return given
    if not routes.can_spool() and not provider.has_transport():
        return given
    if SPARK_LISTENER in listeners:
        return {_JAR: jar or "provided"} | given
    return given | {_LISTENERS: ",".join([*listeners, SPARK_LISTENER]), _JAR: jar or "default"}


def equip(launch: Launch, task: Task | None) -> Launch | None:
    if launch.program not in SPARK_PROGRAMS:
        return None
    submit = Submit(launch)
    is_asked_for = _JAR in submit.conf
    try:
        is_wanted = submit.starts_a_driver and (is_asked_for or settings.switch("spark_listener"))
        if task and is_wanted and not _is_switched_off(submit):
            return _with_lineage(submit, task)
    except ContrailError as error:
        log.warning("Contrail gets no lineage from this Spark job: %s.", error)
    # Without its jar, the listener that `spark_conf` has named would fail the job.
    if is_asked_for and submit.conf[_JAR] != "provided" and _LISTENERS in submit.conf:
        others = ",".join(name for name in _split(submit.conf.get(_LISTENERS)) if name != SPARK_LISTENER)
        return replace(launch, words=submit.with_conf_changed(_LISTENERS, others))
    return None


def _is_switched_off(submit: Submit) -> bool:
    switches = submit.properties.get(f"{_OPENLINEAGE}disabled"), submit.launch.environment.get("OPENLINEAGE_DISABLED")
    return "true" in (str(value).strip().lower() for value in switches)


def _with_lineage(submit: Submit, task: Task) -> Launch:
    def user_sets(*prefixes: str) -> bool:
        return any(key.startswith(_OPENLINEAGE + prefix) for key in submit.properties for prefix in prefixes)

    options = _listener_options(submit)
    parent = task.parent()
    added = {"namespace": parent["job"]["namespace"]}
    if submit.properties.get("spark.app.name") in _AIRFLOWS_NAMES:  # or else all such tasks would share one job
        added["appName"] = f"{parent['job']['name']}.spark"
    if not user_sets("parent", "rootParent", "context"):
        added |= _run_properties("parent", parent) | _run_properties("rootParent", parent["root"])
    has_own_transport = user_sets("transport") or submit.launch.has_own_transport()
    inbox = None
    if has_own_transport:
        route = "by its own transport"
    elif submit.properties.get("spark.submit.deployMode") == "cluster":
        route = "to [contrail] url"
        added |= _server_transport()
        hidden = [facet for facet, name in _FACETS_WITH_VALUES.items() if name not in scrub.revealed_if_valid()]
        added |= {f"facets.{facet}.disabled": "true" for facet in hidden}
    else:
        route = "through this task"
        inbox = task.new_inbox()
        added |= {"transport.type": "file", "transport.location": inbox}
    for key, value in added.items():
        if _OPENLINEAGE + key not in submit.properties:
            options += ["--conf", f"{_OPENLINEAGE}{key}={value}"]
    log.info("Contrail has given Spark the OpenLineage listener, which reports %s.", route)
    launch = replace(submit.launch, words=submit.with_options(options), inbox=inbox, is_watched=has_own_transport)
    return launch if has_own_transport else _with_its_own_code(launch, submit)


def _with_its_own_code(launch: Launch, submit: Submit) -> Launch:
    """The listener hears only of what goes through Spark, and an application can also open things itself."""
    if launch.inbox is None:
        reason = "ran a Spark driver on a cluster, which reports only what goes through Spark"
        return replace(launch, gap=Gap(reason, "elsewhere", launch.program))
    if launch.program.endswith("-sql") or submit.application == "pyspark-shell":  # whose driver is the task itself
        return launch
    if submit.application.endswith(".py"):
        return replace(launch, has_python_driver=True)
    reason = "ran a Spark application, which reports only what goes through Spark"
    return replace(launch, gap=Gap(reason, "program", launch.program, (ANYWHERE, LOCAL_FILES)))


def _listener_options(submit: Submit) -> list[str]:
    listeners = _users_listeners(submit)
    all_listeners = ",".join(dict.fromkeys([*listeners, SPARK_LISTENER]))
    options = ["--conf", f"{_LISTENERS}={all_listeners}"]
    jar = _jar_to_add(submit, listeners)
    if jar == "provided":
        return options
    return options + _jar_options(submit, jar)


def _users_listeners(submit: Submit) -> list[str]:
    """Without the one that `spark_conf` has added."""
    listeners = _split(submit.properties.get(_LISTENERS))
    asked_jar = submit.conf.get(_JAR)
    if asked_jar and listeners == [SPARK_LISTENER]:  # `spark_conf` could not know the defaults that it hides
        return _split(submit.defaults.get(_LISTENERS))
    if asked_jar and asked_jar != "provided":
        return [name for name in listeners if name != SPARK_LISTENER]
    return listeners


def _jar_to_add(submit: Submit, users_listeners: list[str]) -> str:
    """A path, a URL or Maven coordinates, or `provided` where none is needed."""
    jar = submit.conf.get(_JAR)
    if jar == "default":
        jar = None
    # Whoever names the listener has seen to its jar, perhaps inside the application's own.
    if not jar and SPARK_LISTENER in users_listeners:
        return "provided"
    if jar == "provided" or _has_the_jar(submit):
        return "provided"
    return jar or settings.setting("spark_listener_jar") or _maven_coordinates(submit)


def _jar_options(submit: Submit, jar: str) -> list[str]:
    if _MAVEN_COORDINATES.fullmatch(jar):
        packages = _split(submit.properties.get("spark.jars.packages"))
        return ["--packages", ",".join([*packages, jar])]
    if ":" not in jar and not os.path.isfile(os.path.join(submit.launch.folder, jar)):
        raise ContrailError(f"the listener's jar is not at {jar}")
    jars = _split(submit.properties.get("spark.jars"))
    return ["--jars", ",".join([*jars, jar])]


def _has_the_jar(submit: Submit) -> bool:
    places = ("spark.jars", "spark.jars.packages", "spark.driver.extraClassPath")
    return any(_ARTIFACT in submit.properties.get(key, "") for key in places) or bool(submit.jar_names(f"{_ARTIFACT}*"))


def _maven_coordinates(submit: Submit) -> str:
    for name in submit.jar_names("spark-core_*.jar"):
        scala = name.removeprefix("spark-core_").partition("-")[0]
        return f"io.openlineage:{_ARTIFACT}_{scala}:{LISTENER_VERSION}"
    raise ContrailError(f"{submit.home} does not tell which Scala it was built for. Set [contrail] spark_listener_jar")


def _run_properties(prefix: str, run: Json) -> dict[str, str]:
    job = run["job"]
    return {
        f"{prefix}JobNamespace": job["namespace"],
        f"{prefix}JobName": job["name"],
        f"{prefix}RunId": run["run"]["runId"],
    }


def _server_transport() -> dict[str, str]:
    url, token = settings.setting("url"), settings.ingest_token()
    if not url:
        raise ContrailError("in cluster mode the driver runs on another machine, and needs a server in [contrail] url")
    server = urlsplit(url)
    endpoint = f"{server.path.rstrip('/')}/api/v1/lineage"
    http = {"type": "http", "url": f"{server.scheme}://{server.netloc}", "endpoint": endpoint}
    if token:
        runtime.mask_secret(token)
        http |= {"auth.type": "api_key", "auth.apiKey": token}
    # Spark's logs, UI and history hide a property with "secret" in its name, but not one with "apiKey".
    named = {f"transport.transports.contrail_secret.{key}": value for key, value in http.items()}
    return {"transport.type": "composite", **named}


def _split(names: object) -> list[str]:
    return [name.strip() for name in str(names or "").split(",") if name.strip()]
