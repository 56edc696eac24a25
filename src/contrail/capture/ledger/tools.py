"""What a tool such as dbt tells about its work: the user's code that it ran, and the results of its checks."""

from contrail.capture import reports
from contrail.capture.ledger.notes import Notes
from contrail.capture.observation import Observation
from contrail.capture.observed_facets import standard_facet
from contrail.model.facets import Json
from contrail.model.gaps import Gap
from contrail.model.lineage import DatasetId


class Tools:
    def __init__(self, notes: dict[DatasetId, Notes]) -> None:
        self._notes = notes
        self._code: dict[str, reports.RanCode] = {}
        self._gaps_beside_data: list[Gap] = []
        self._assertions: dict[DatasetId, dict[str, Json]] = {}

    def add(self, report: reports.ToolReport) -> None:
        match report:
            case reports.RanCode():
                earlier = self._code.get(report.name, report)  # a model may run in several batches
                self._code[report.name] = report._replace(outputs=report.outputs | earlier.outputs)
                for output in report.outputs & self._notes.keys():
                    self._notes[output].by_sql_alone = report.is_sql_alone
            case reports.WorkedBeside(gap):
                self._gaps_beside_data.append(gap)
            case reports.Checked(dataset, name, kind, column, passed):
                assertion: Json = {"name": name, "assertion": kind, "success": passed}
                if column:
                    assertion["column"] = column
                self._assertions.setdefault(dataset, {})[name] = assertion

    def add_to(self, seen: Observation) -> None:
        seen.tool_code = [self._code[name] for name in sorted(self._code)]
        if any(not dataset.namespace.startswith("xcom:") for dataset in (*seen.inputs, *seen.outputs)):
            seen.gaps += self._gaps_beside_data
        for dataset, by_name in self._assertions.items():
            # A table that the run built and then checked is only an output.
            checked = seen.inputs.get(dataset) or seen.outputs.get(dataset)
            if checked:
                assertions = [by_name[name] for name in sorted(by_name)]
                facet = standard_facet("dataQualityAssertions", assertions=assertions)
                checked.facets = checked.facets | {"dataQualityAssertions": facet}
