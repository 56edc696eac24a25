"""polars' own SQL, over the frames that a context knows by name."""

import re
from typing import Any

from contrail.capture.frames import queries, results, traces
from contrail.capture.frames.named import Named, named
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.polars import plans
from contrail.capture.frames.polars.arguments import Input, Step, classes, no_schema, noted
from contrail.capture.frames.traces import UNKNOWN, Trace

NAME = re.compile(r"""'[^']*'|"([^"]+)"|`([^`]+)`|(\w+)""")
CREATE = re.compile(r'\s*CREATE\b[\w\s]*?\b(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?"?(\w+)"?(?:\s+AS\b)?', re.I)

_KEY = "_contrail_frames"


def _frames_of(context: Any) -> dict[str, Any]:
    frames: dict[str, Any] = vars(context).setdefault(_KEY, {})
    return frames


def registered(op: Operation) -> None:
    frame = op.get("frame")
    if plans.is_planned(frame) or isinstance(frame, classes().eager):
        given = noted(op, frame)
    else:
        given = Input(named(frame), no_schema)
    _frames_of(op.subject)[op.get("name")] = given
    traces.attach(op.subject, Trace(()))  # so that its queries count as traced


def _result(step: Step) -> Named:
    sql, names, is_spelled_out, inputs = step.args
    frames = {name: frame.table for name, frame in zip(names, inputs, strict=True)}
    result = queries.result_of(sql, frames, step.result_names)
    if is_spelled_out:
        return result
    # The program's own values may choose the rows, or come back as a column.
    return Named({name: each or UNKNOWN for name, each in result.columns.items()}, result.rows | UNKNOWN)


def executed(op: Operation) -> None:
    sql, frames = op.get("query"), _frames_of(op.subject)
    names = [name for name in dict.fromkeys(map("".join, NAME.findall(sql))) if name in frames]
    created = CREATE.match(sql)
    step = Step(plans.not_known if created else _result, Operation(op.function, (), {}, op.caller))
    step.args = (sql, names, results.is_spelled_out(sql), [frames[name] for name in names])
    if created:  # its columns are of unknown origin, and it has no frame that could hold the step
        plans.run_now(step, no_schema)
        frames.pop(created[1], None)
    elif isinstance(op.result, classes().eager):
        plans.give(op.result, plans.run_now(step, lambda: op.result.schema))
    elif plans.is_planned(op.result):
        plans.hold(op.result, step)
    else:
        raise NotFollowed
