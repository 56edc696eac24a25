"""Tasks whose containers ran unwatched for want of a setting."""

from collections.abc import Iterator

from contrail.answers.questions.coverage import TaskCoverage
from contrail.containers.reading import SWITCHED_OFF
from contrail.doctor.results import Result


def unwatched_containers(tasks: list[TaskCoverage]) -> Iterator[Result]:
    names = [task["name"] for task in tasks if SWITCHED_OFF.reason in task["reasons"]]
    if not names:
        return
    subject = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    remedy = "Set [contrail] containers = true on the workers. This warning ends once each such task has run again."
    yield Result("warning", f"The last run of {subject} had a container that was not watched.", remedy)
