"""A pytest plugin. It runs a recording, and traces each pandas frame and series as if it had been read from a file."""

import functools
import sys

import pandas as pd

from contrail.capture import patching, process, recorder
from contrail.capture.frames import loads, operations, traces
from contrail.model.lineage import DatasetId

SOURCE = DatasetId("test://", "source")


def tracing_it(make):
    @functools.wraps(make)
    def make_traced(frame, *args, **kwargs):
        make(frame, *args, **kwargs)
        is_the_tests = "/pandas/tests/" in sys._getframe(1).f_code.co_filename
        if is_the_tests and not operations.inside.get() and not traces.is_traced(frame):
            with recorder.guarded("tracing a test's frame"):
                loads.load_into(recorder.current, [SOURCE], frame)

    return patching.unseen_by_warnings(make_traced)


def pytest_collection_finish():
    process.start()
    for owner in (pd.DataFrame, pd.Series):
        owner.__init__ = tracing_it(owner.__init__)


def pytest_sessionfinish():
    assert recorder.current.escaped, "no frame was traced"
    process.stop()
