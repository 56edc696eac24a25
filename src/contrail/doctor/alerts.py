"""The receivers of alerts, and the rounds that send to them. Nothing is sent."""

from collections.abc import Iterator

from contrail.answers.questions.alerting import ReceiverState, alerting
from contrail.answers.wording import span_text
from contrail.client import backend
from contrail.client.typed import ask
from contrail.doctor.results import Result
from contrail.model import times

_ROUNDS_STOPPED_AFTER = 15 * times.MINUTE


def alerts(store: str | None) -> Iterator[Result]:
    with backend.connect(store) as opened:
        state = ask(opened, alerting)
    if not state["receivers"]:
        return
    for receiver in state["receivers"]:
        yield _receiver(receiver)

    remedy = "Start the scheduler or `contrail serve`, or run `contrail alerts send` from a timer."
    if state["last_round"] is None:
        yield Result("warning", "No round of alerts has been made yet.", remedy)
        return
    age = times.now() - times.parse_time(state["last_round"])
    if age > _ROUNDS_STOPPED_AFTER:
        yield Result("problem", f"No alerts are sent: the last round was made {span_text(age)} ago.", remedy)


def _receiver(receiver: ReceiverState) -> Result:
    name = receiver["to"]
    if not receiver["error"]:
        return Result("ok", f"Alerts go to {name}.")
    if receiver["waiting"]:
        message = f"Alerts wait for {name}, since {receiver['error']}."
        return Result("problem", message, "Mend that. `contrail alerts send` then tries again at once.")
    remedy = "Give the scheduler, or `contrail serve`, each variable with its part of a valid Apprise URL."
    return Result("problem", f"Alerts cannot go to {name}: {receiver['error']}.", remedy)
