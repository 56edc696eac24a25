"""What a user can do about each kind of gap."""

from typing import NamedTuple

from contrail.containers.reading import SWITCHED_OFF
from contrail.model.gaps import USED_NATIVE_CODE, Gap

UNWATCHED = Gap("its events carry no observation: it has not ended, was killed, or ran without Contrail")

_BY_HAND = "Name what they read and write in the tasks' inlets and outlets, or with contrail.track."


class Remedy(NamedTuple):
    title: str
    advice: str
    closes_gap: bool = False
    """Lineage that is stated by hand adds edges, and cannot show that a task did nothing else."""


_FOR_ONE_REASON = {
    UNWATCHED.reason: Remedy(
        "Have Contrail watch these tasks",
        "Install Contrail where they run, and run contrail doctor there. A task that is still running needs nothing.",
        closes_gap=True,
    ),
    SWITCHED_OFF.reason: Remedy(
        "Switch on the watching of containers",
        "Set [contrail] containers = true on the workers. Contrail then sees the Python inside each container.",
        closes_gap=True,
    ),
}


def remedy_for(gap: Gap) -> Remedy:
    """Gaps that one change would help have equal remedies."""
    if gap.reason in _FOR_ONE_REASON:
        return _FOR_ONE_REASON[gap.reason]
    if gap.reason.startswith(USED_NATIVE_CODE) and gap.subject:
        advice = "Its native code opens files where Contrail cannot see. Pass it files that Python has opened, or name"
        return Remedy(f"Show what {gap.subject} reads and writes", f"{advice} its data with contrail.track.")
    match gap.kind:
        case "program" | "library":
            subject = gap.subject or f"the {gap.kind}"
            return Remedy(f"State the lineage of the tasks that use {subject}", _BY_HAND)
        case "connection":
            through = f" through {gap.subject}" if gap.subject else ""
            return Remedy(f"State the lineage of the tasks that use the network{through}", _BY_HAND)
        case "statement":
            return Remedy("State the lineage of the tasks whose statements could not be followed", _BY_HAND)
        case "elsewhere":
            return Remedy(
                f"State the lineage of the tasks that start work in {gap.subject or 'another place'}", _BY_HAND
            )
        case "limit":
            advice = (
                "Each passed a limit on what one run may report, which its reason names. Smaller tasks stay below it."
            )
            return Remedy("Split the tasks that do too much at once", advice, closes_gap=True)
        case "fault":
            return Remedy(
                "Find out why watching failed",
                "Run contrail doctor on a worker, and look for Contrail's warnings in the tasks' logs.",
            )
