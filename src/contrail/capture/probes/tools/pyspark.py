"""The Python driver of a Spark job whose listener reports to the task.

The listener tells what Spark reads and writes. The other probes see what the driver does beside that, and this one
marks what neither can see.
"""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from types import FrameType

from contrail.capture import callers, children, reports
from contrail.capture.patching import Call, ignore
from contrail.capture.probe import Probe, is_within, observe
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE, LOCAL_FILES

_SPARKS_OWN = ("pyspark", "py4j", "delta")
_FETCHING_METHODS = frozenset(
    {
        *("collectToPython", "collectAsArrowToPython", "toPythonIterator", "tailToPython", "showString", "htmlString"),
        *("collectAndServe", "collectAndServeWithJobGroup", "runJob", "toLocalIteratorAndServe"),
    }
)


def _is_reported() -> bool:
    return children.SPARK_DRIVER in os.environ


def _to_its_own_jvm() -> AbstractContextManager[None]:
    return callers.understood() if _is_reported() else nullcontext()


def _is_with_its_own_jvm(frame: FrameType | None) -> bool:
    """The JVM connects to a local executor, which runs as `__main__`, and to the driver's server for accumulators."""
    if not _is_reported():
        return False
    specs = (caller.f_globals.get("__spec__") for caller in callers.frames_from(frame))
    modules = (getattr(spec, "name", "") for spec in specs)
    module = next((each for each in modules if not is_within(each, ["contrail", "socket", "socketserver"])), "")
    is_executor = "PYTHON_WORKER_FACTORY_SECRET" in os.environ
    return is_within(module, ["pyspark" if is_executor else "pyspark.accumulators"])


def _driver_started(recording: Recording, call: Call) -> None:
    if _is_reported():
        recording.add(reports.Explained(children.SPARK_DRIVER))


def _java_object_made(recording: Recording, call: Call) -> None:
    _mark_users_call(recording)
    if call.args[0]._fqn.endswith("PythonFunction"):  # as each UDF and each function of an RDD becomes
        master = sys.modules["pyspark"].SparkContext._active_spark_context.master
        if not master.startswith("local"):  # local executors join the recording
            recording.gap("ran Python functions on Spark's executors", "elsewhere", "pyspark")


def _java_called(recording: Recording, call: Call) -> None:
    _mark_users_call(recording)
    method = call.args[0].name
    has_counted_rows = method == "count" and isinstance(call.result, int)
    has_looked_for_rows = method == "isEmpty" and _calling_module().endswith(".dataframe")
    if method in _FETCHING_METHODS or has_counted_rows or has_looked_for_rows:
        reason = "fetched a result from Spark, whose listener may not report such a read"
        recording.gap(reason, "library", "pyspark", (ANYWHERE, LOCAL_FILES))


def _mark_users_call(recording: Recording) -> None:
    if _is_reported() and not is_within(_calling_module(), _SPARKS_OWN):
        recording.gap("called Java code through Spark's gateway", "library", "py4j", (ANYWHERE, LOCAL_FILES))


def _calling_module() -> str:
    frame = sys._getframe()
    while frame.f_back and is_within(callers.module_of(frame), ["contrail"]):
        frame = frame.f_back
    return callers.module_of(frame)


PROBE = Probe(
    hooks=[
        observe("pyspark:SparkContext", _driver_started, optional=True),  # Spark Connect's client has none
        observe("py4j.java_gateway:JavaClass.__call__", _java_object_made),
        observe("py4j.java_gateway:JavaMember.__call__", _java_called),
        observe("py4j.java_gateway:GatewayConnection.start", ignore, within=_to_its_own_jvm),
        observe("py4j.clientserver:ClientServerConnection.connect_to_java_server", ignore, within=_to_its_own_jvm),
        # Where Spark 4 and Spark 3 fetch results.
        observe("pyspark.util:local_connect_and_auth", ignore, within=_to_its_own_jvm, optional=True),
        observe("pyspark.rdd:local_connect_and_auth", ignore, within=_to_its_own_jvm, optional=True),
    ],
    is_own_connection=_is_with_its_own_jvm,
    own_files=["pyspark.core", "pyspark.context", "pyspark.broadcast", "pyspark.serializers", "pyspark.shuffle"],
)
