"""astronomer-cosmos. Around each run of dbt it copies the project, caches what dbt parsed, and builds a virtualenv.

None of that is data. Only these steps are left out, so dbt itself and the user's callbacks are watched as usual.
"""

from typing import Any

from contrail.capture import recorder
from contrail.capture.patching import Function, ignore
from contrail.capture.probe import Probe, observe, wrap

_LOCAL = "cosmos.operators.local:AbstractDbtLocalBase"
_VIRTUALENV = "cosmos.operators.virtualenv:DbtVirtualenvBaseOperator"

_HOUSEKEEPING = (
    f"{_LOCAL}._clone_project",
    f"{_LOCAL}._cache_package_lockfile",
    f"{_LOCAL}._install_dependencies",
    f"{_LOCAL}.calculate_openlineage_events_completes",
    f"{_LOCAL}.store_compiled_sql",
    f"{_LOCAL}.store_freshness_json",
    f"{_LOCAL}._push_run_results_to_xcom",
    f"{_LOCAL}._upload_sql_files",
    f"{_LOCAL}._delete_sql_files",
    f"{_VIRTUALENV}._prepare_virtualenv",
    "cosmos.operators.local:DbtDocsS3LocalOperator.upload_to_cloud_storage",
    "cosmos.operators.local:DbtDocsGCSLocalOperator.upload_to_cloud_storage",
    "cosmos.operators.local:DbtDocsAzureStorageLocalOperator.upload_to_cloud_storage",
    "cosmos.cache:_copy_partial_parse_to_project",
    "cosmos.cache:_update_partial_parse_cache",
)


def _hiding_uploads(resolve: Function) -> Function:
    """The callbacks that come with Cosmos copy dbt's `target` folder to a bucket."""

    def resolve_callback(*args: Any, **kwargs: Any) -> Any:
        callback = resolve(*args, **kwargs)
        if getattr(callback, "__module__", None) == "cosmos.io":
            return recorder.paused()(callback)
        return callback

    return resolve_callback


PROBE = Probe(
    # These differ between releases. Where one is missing, its work is watched, so nothing goes unseen.
    hooks=[
        *(observe(target, ignore, within=recorder.paused, optional=True) for target in _HOUSEKEEPING),
        wrap(f"{_LOCAL}._resolve_callback", _hiding_uploads, optional=True),
    ],
    connections=["cosmos.telemetry"],
    own_files=["cosmos"],
)
