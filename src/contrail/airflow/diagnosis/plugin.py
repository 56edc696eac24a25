"""Whether Airflow loads the OpenLineage provider, and Contrail beside it."""

import importlib
import importlib.util
from collections.abc import Iterator
from typing import Final

import airflow

from contrail.airflow.events import routes
from contrail.doctor.packages import installed, unmet
from contrail.doctor.results import Result, cause
from contrail.support import settings

_PROVIDER: Final = "apache-airflow-providers-openlineage"
_INSTALL: Final = "pip install 'airflow-contrail[airflow]'"
_NOTHING: Final = "so Contrail records nothing."


def has_provider() -> bool:
    return importlib.util.find_spec("airflow.providers.openlineage") is not None


def provider() -> Iterator[Result]:
    if not has_provider():
        yield Result("problem", f"Airflow's OpenLineage provider is not installed, {_NOTHING}", _INSTALL)
        return
    for requirement in unmet("airflow-contrail", (_PROVIDER,), extra="airflow"):
        yield Result(
            "problem", f"Contrail needs {_PROVIDER}{requirement.specifier}, not {installed(_PROVIDER)}.", _INSTALL
        )
    if routes.provider_is_switched_off():
        remedy = "Remove [openlineage] disabled and OPENLINEAGE_DISABLED."
        yield Result("problem", f"The OpenLineage provider is switched off, {_NOTHING}", remedy)
        return
    yield Result("ok", f"Airflow {airflow.__version__} has the OpenLineage provider {installed(_PROVIDER)}.")
    if routes.means_yes(settings.setting("selective_enable", "openlineage")):
        message = (
            "[openlineage] selective_enable is on, so only the DAGs and tasks that call enable_lineage are recorded."
        )
        yield Result("warning", message, "Turn it off to record all of them.")


def plugin() -> Iterator[Result]:
    from contrail.airflow.compat import provider_patches
    from contrail.airflow.task import listener

    manager = importlib.import_module("airflow.listeners.listener").get_listener_manager()
    if settings.switch("disabled"):
        yield Result("problem", f"[contrail] disabled is set, {_NOTHING}", "Remove it.")
    elif any(isinstance(each, listener.Listener) for each in manager.pm.get_plugins()):
        yield Result("ok", "Airflow loads Contrail's plugin, and calls its listener.")
        yield from _missing_hooks()
    elif not routes.provider_is_switched_off():
        yield _why_not_listening()
    if moved := provider_patches.missing():
        message = f"This provider has no {', '.join(moved)}. Capture falls back on public names, and may see less."
        yield Result("warning", message, f"Upgrade Contrail, or install an earlier {_PROVIDER}.")


def _missing_hooks() -> Iterator[Result]:
    """Those in Airflow itself. The test `probes` has those in libraries."""
    from contrail.airflow.task import watching
    from contrail.capture import patching, probes

    probes.install()
    in_libraries = len(patching.missing_hooks)
    watching.prepare()
    for target in patching.missing_hooks[in_libraries:]:
        message = f"Contrail {patching.missing_reason(target)}. Each task is only partly seen."
        yield Result("problem", message, "Upgrade Contrail, or go back to an earlier Airflow.")


def _why_not_listening() -> Result:
    from contrail.airflow.task import listener

    try:
        listeners = listener.activate()
    except Exception as error:
        remedy = f"See that Contrail supports this Airflow: {_INSTALL}"
        return Result("problem", f"Contrail's plugin fails to start ({cause(error)}), {_NOTHING}", remedy)
    if not listeners:
        message, _, remedy = routes.NO_ROUTE.format(executor=routes.remote_executor()).partition(". ")
        return Result("problem", f"{message}.", remedy)
    remedy = f"Copying the package is not enough, since Airflow finds the plugin by its entry point: {_INSTALL}"
    return Result("problem", f"Airflow does not load Contrail's plugin, {_NOTHING}", remedy)
