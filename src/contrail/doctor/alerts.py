"""The receivers of alerts, and the rounds that send to them. Nothing is sent."""

from collections.abc import Iterator

from contrail.answers.questions.alerting import ReceiverState, alerting
from contrail.answers.wording import span_text
from contrail.client import backend
from contrail.client.typed import ask
from contrail.doctor.results import Result
from contrail.model import receiver_urls, times
from contrail.support.errors import ContrailError

_ROUNDS_STOPPED_AFTER = 15 * times.MINUTE


def alerts(store: str | None) -> Iterator[Result]:
    with backend.connect(store) as opened:
        state = ask(opened, alerting)
    if not state["receivers"]:
        return
    is_sent_from_here = not backend.is_server(backend.store_url(store))
    for receiver in state["receivers"]:
        yield _receiver(receiver, is_sent_from_here)

    remedy = "Start the scheduler or `contrail serve`, or run `contrail alerts send` from a timer."
    if state["last_round"] is None:
        yield Result("warning", "No round of alerts has been made yet.", remedy)
        return
    age = times.now() - times.parse_time(state["last_round"])
    if age > _ROUNDS_STOPPED_AFTER:
        yield Result("problem", f"No alerts are sent: the last round was made {span_text(age)} ago.", remedy)


def _receiver(receiver: ReceiverState, is_sent_from_here: bool) -> Result:
    url = receiver["to"]
    if receiver["error"]:
        message = f"Alerts wait for {url}, since {receiver['error']}."
        return Result("problem", message, "Mend that. `contrail alerts send` then tries again at once.")
    if is_sent_from_here:
        try:
            receiver_urls.service(url)
        except ContrailError as error:
            remedy = "Give the scheduler, or `contrail serve`, each variable with its part of a valid Apprise URL."
            return Result("problem", f"Alerts cannot go to {url}: {error}.", remedy)
    return Result("ok", f"Alerts go to {url}.")
