"""What a run's facets say, whoever sent them. A facet of an unexpected form says nothing."""

from collections.abc import Iterator
from typing import Any, TypeVar

from contrail.model import facets as own
from contrail.model.facets import Json
from contrail.model.times import parse_time
from contrail.store.read.history import RunDetail, Touched
from contrail.support.errors import ContrailError

Value = TypeVar("Value")

_LONGEST_ERROR = 2000
_STATISTICS = ("outputStatistics", "inputStatistics", "dataQualityMetrics")
_ASSERTIONS = ("dataQualityAssertions", "greatExpectations_assertions")


def dig(content: Any, kind: type[Value], *keys: str) -> Value | None:
    """The value under these keys, if there is one of that type."""
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content if type(content) is kind else None


def objects(content: Any, *keys: str) -> list[Json]:
    return [each for each in dig(content, list, *keys) or () if isinstance(each, dict)]


def error(detail: RunDetail) -> str | None:
    message = dig(detail.facets, str, "errorMessage", "message")
    return message and message.strip()[:_LONGEST_ERROR]


def error_sentence(error: str) -> str:
    """To follow the sentence that says what failed."""
    return f" The error: {error.splitlines()[0][:300]}"


def time(content: Any, *keys: str) -> int | None:
    try:
        return parse_time(dig(content, str, *keys) or "")
    except ContrailError:
        return None


def log_url(detail: RunDetail) -> str | None:
    return web_address(dig(detail.facets, str, "airflow", "taskInstance", "log_url"))


def web_address(text: str | None) -> str | None:
    """Only what is safe behind a link."""
    return text if text and text.lower().startswith(("http://", "https://")) else None


def row_count(touched: Touched | None) -> int | None:
    return _first_count(touched, [(name, "rowCount") for name in _STATISTICS])


def is_measured(touched: Touched | None) -> bool:
    """Whether a check counted all its rows. Any other reader counts only those that it wanted."""
    return _first_count(touched, [("dataQualityMetrics", "rowCount")]) is not None


def is_drop(touched: Touched | None) -> bool:
    return dig(_facets(touched), str, "lifecycleStateChange", "lifecycleStateChange") == "DROP"


def size(touched: Touched | None) -> int | None:
    places = [(own.XCOM, "size"), *((name, key) for name in _STATISTICS for key in ("size", "bytes"))]
    return _first_count(touched, places)


def code_text(job_facets: Json) -> str | None:
    return dig(job_facets, str, "sql", "query") or dig(job_facets, str, "sourceCode", "sourceCode")


def failed_assertions(touched: Touched | None) -> Iterator[str]:
    for facet in _ASSERTIONS:
        for each in objects(_facets(touched), facet, "assertions"):
            if each.get("success") is False:
                yield _check_text(each)


def failed_tests(detail: RunDetail) -> Iterator[str]:
    for each in objects(detail.facets, "test", "tests"):
        if str(each.get("status")).lower().startswith(("fail", "error")):
            yield _check_text(each)


def upstream_jobs(detail: RunDetail) -> Iterator[tuple[str, str]]:
    """The namespace and name of each job that triggered the run."""
    for each in objects(detail.facets, "jobDependencies", "upstream"):
        namespace, name = dig(each, str, "job", "namespace"), dig(each, str, "job", "name")
        if namespace and name:
            yield namespace, name


def _facets(touched: Touched | None) -> Json:
    return touched.facets | touched.own_facets if touched else {}


def _first_count(touched: Touched | None, places: list[tuple[str, str]]) -> int | None:
    # JSON has one kind of number, and some producers write 1000.0.
    counts = (dig(_facets(touched), kind, *place) for place in places for kind in (int, float))
    return next((int(count) for count in counts if count is not None and 0 <= count < 1 << 63), None)


def _check_text(check: Json) -> str:
    """Expected and actual values are left out, since they may be the user's data."""
    names = dict.fromkeys(filter(None, (dig(check, str, key) for key in ("name", "assertion", "expectationType"))))
    column = dig(check, str, "column")
    text = ": ".join(names) or "a check"
    return f"{text} on {column}" if column else text
