"""Keep what writers have withheld in a Variable, which every worker of an Airflow reaches with no setting."""

from contrail.airflow.compat import supervisor, variables
from contrail.privacy import decisions

VARIABLE = "contrail_withheld_v1"
DESCRIPTION = "Tells tasks which names of files and columns were made from data. Contrail keeps it; do not delete it."
REQUEST_SECONDS = 5


class _Variable:
    def read(self) -> str:
        return supervisor.within(REQUEST_SECONDS, lambda: variables.read(VARIABLE))

    def add(self, text: str) -> None:
        supervisor.within(REQUEST_SECONDS, lambda: variables.write(VARIABLE, text, DESCRIPTION, decisions.merged))


def prepare_for_teams() -> None:
    """An API server that loads no plugins, as with `--apps execution`, would give the Variable to one team."""
    from contrail.airflow.xcom import deployment  # which tasks need not load

    if deployment.has_teams():
        variables.write(VARIABLE, "", DESCRIPTION, decisions.merged)


def attach() -> None:
    decisions.shared = _Variable()
    variables.serve(VARIABLE, DESCRIPTION, decisions.merged)
