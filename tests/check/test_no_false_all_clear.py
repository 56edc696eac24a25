"""A random pipeline is known in full. With parts of it behind gaps no answer may clear what it should not."""

import random
from dataclasses import dataclass, field

import pytest

from contrail.model.gaps import Gap
from contrail.store import Store
from tests.check.test_review import report_of
from tests.support.columns import derived
from tests.support.events import ask, change, dag_run, dataset, load, schema, task

SYSTEMS = ["postgres://one:5432", "postgres://two:5432", "mysql://three:3306"]
COLUMNS = "abc"
CHAT = Gap("used the network", "connection", systems=("//chat.example.com:443",))


@dataclass
class Step:
    """A task that makes one table."""

    dag: str
    name: str
    table: str
    columns: dict
    """Each column's source as `(table, column)`, or None for a constant."""
    upstream: set = field(default_factory=set)
    gap: Gap | None = None
    hidden: str = ""
    """`reads` or `all` are behind its gap, or it is `unwatched` or `silent`."""

    @property
    def job(self):
        return f"{self.dag}.{self.name}"

    @property
    def sources(self):
        return {source[0] for source in self.columns.values() if source}


class Pipeline:
    def __init__(self, seed):
        self.pick = pick = random.Random(seed)
        self.steps = {}
        self.systems = {}
        for number in range(9):
            table = f"t{number}"
            self.systems[table] = pick.choice(SYSTEMS)
            sources = pick.sample(sorted(self.steps), min(number, pick.choice([0, 1, 1, 1, 2])))
            columns = dict.fromkeys(COLUMNS)
            if sources:
                columns = {name: (pick.choice(sources), pick.choice(COLUMNS)) for name in COLUMNS}
            step = Step(pick.choice("xxy"), f"s{number}", table, columns)
            step.upstream = {self.steps[each].name for each in step.sources if self.steps[each].dag == step.dag}
            self.steps[table] = step

    def hide(self):
        for step in self.pick.sample(list(self.steps.values()), self.pick.randint(1, 4)):
            touched = tuple(sorted({self.systems[table] for table in {step.table, *step.sources}}))
            ways = [("all", Gap("ran psql", systems=touched)), ("reads", Gap("ran psql", systems=touched)), ("", CHAT)]
            # A gap that names no system stands only for data that is handed along its own DAG.
            related = [self.steps[table] for table in step.sources] + self.readers(step.table)
            if all(other.dag == step.dag for other in related):
                ways += [
                    ("all", Gap("ran perl")),
                    ("reads", Gap("ran perl")),
                    ("unwatched", None),
                    ("silent", None),
                ] * 2
            step.hidden, step.gap = self.pick.choice(ways)

    def readers(self, table):
        return [step for step in self.steps.values() if table in step.sources]

    def downstream(self, table, column):
        """The true places of a column's values, with the column itself."""
        places = {(table, column)}
        for step in self.steps.values():
            places |= {(step.table, name) for name, source in step.columns.items() if source in places}
        return places

    def upstream(self, table):
        tables = {table}
        for step in reversed(self.steps.values()):
            if step.table in tables:
                tables |= step.sources
        return tables

    def uri(self, table):
        return f"{self.systems[table]}/{table}"

    def events(self, day, failing=None):
        for dag in "xy":
            own = [step for step in self.steps.values() if step.dag == dag]
            after = {step.name: [other.name for other in own if step.name in other.upstream] for step in own}
            yield from dag_run(dag, day, after, **after)
        for minute, step in enumerate(self.steps.values()):
            if step.hidden != "silent":
                end = "FAIL" if step is failing else "COMPLETE"
                seen = {"gaps": [step.gap]} if step.gap else {"coverage": None if step.hidden else "full"}
                yield from task(step.dag, step.name, day, *self._reported(step), minute=2 * minute, end=end, **seen)

    def _reported(self, step):
        if step.hidden == "reads":
            return [], [self._table(step.table)]
        if step.hidden:
            return [], []
        columns = {
            name: f"{self.uri(source[0])}:{source[1]}" if source else "" for name, source in step.columns.items()
        }
        output = derived(step.table, namespace=self.systems[step.table], **columns)
        return [self._table(table) for table in sorted(step.sources)], [output]

    def _table(self, table):
        return dataset(table, self.systems[table], schema=schema(*COLUMNS))

    @property
    def known_tables(self):
        written = {step.table for step in self.steps.values() if step.hidden in ("", "reads")}
        return sorted(written.union(*(step.sources for step in self.steps.values() if not step.hidden)))


@pytest.fixture
def store(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('store')}/store.db") as opened:
        yield opened


def assert_accounted_for(pipeline, start, answer, listed):
    """Each true place is listed, or lies beyond a task whose gap is named. What is called certain is true."""
    truth = pipeline.downstream(*start)
    assert {place for place, certainty in listed.items() if certainty == "certain"} <= truth
    beyond_gaps = set()
    for table, column in sorted(truth - {start}):
        step = pipeline.steps[table]
        if step.columns[column] in beyond_gaps or (step.hidden and step.job in answer["partly_seen"]):
            beyond_gaps.add((table, column))
        else:
            assert not step.hidden, f"the gap of {step.job} is not named"
            assert (table, column) in listed or (table, None) in listed


def check_verdict(repository, store, table, column):
    migration = repository.root / "drop.sql"
    migration.write_text(f"ALTER TABLE {table} DROP COLUMN {column};")
    (found,) = report_of(repository, store)["changes"]
    return found["verdict"]


@pytest.mark.parametrize(("seed", "with_gaps"), [(seed, seed >= 5) for seed in [*range(18), 48, 49]])
def test_answers_are_exact_without_gaps_and_clear_nothing_wrongly_with_them(store, repository, seed, with_gaps):
    pipeline = Pipeline(seed)
    if with_gaps:
        pipeline.hide()
    load(store, list(pipeline.events(0)))
    is_exact = not with_gaps
    tables = pipeline.known_tables
    start = pipeline.pick.choice(tables[:4]), pipeline.pick.choice(COLUMNS)

    # impact
    for table in tables:
        place = (table, pipeline.pick.choice(COLUMNS))
        answer = ask(store, "impact", name=pipeline.uri(table), column=place[1])
        listed = {(each["name"], each["column"]): each["certainty"] for each in answer["columns"]}
        listed |= {(each["name"], None): each["whole"] for each in answer["datasets"] if each["whole"]}
        assert_accounted_for(pipeline, place, answer, listed)
        if is_exact:
            assert (listed, answer["gaps"]) == (dict.fromkeys(pipeline.downstream(*place) - {place}, "certain"), [])

    # pii
    change(store, "tag", name=pipeline.uri(start[0]), tag="pii", column=start[1])
    answer = ask(store, "pii")
    listed = {(each["name"], each["column"]): each["certainty"] for each in answer["findings"]}
    assert_accounted_for(pipeline, start, answer, listed)
    if is_exact:
        assert (listed, answer["gaps"]) == (dict.fromkeys(pipeline.downstream(*start), "certain"), [])

    # unused
    answer = ask(store, "unused")
    unread = {table for table in pipeline.steps if not pipeline.readers(table)}
    certain = {each["name"] for each in answer["datasets"] if each["certainty"] == "certain"}
    assert certain == unread if is_exact else certain <= unread
    idle = {job["name"] for job in answer["jobs"] + answer["upstream_jobs"] if job["certainty"] == "certain"}
    for step in pipeline.steps.values():
        if step.job in idle:
            assert not step.hidden and all(reader.job in idle for reader in pipeline.readers(step.table))
    if is_exact:
        assert idle == {step.job for step in pipeline.steps.values()}  # nothing reads the ends

    # check
    repository.start({"README": ""})
    is_read = len(pipeline.downstream(*start)) > 1
    verdict = check_verdict(repository, store, *start)
    if is_exact:
        assert verdict == ("break" if is_read else "unread")
    else:
        assert verdict in (("break", "possible") if is_read else ("unread", "possible"))

    # why
    failing = pipeline.pick.choice(list(pipeline.steps.values()))
    load(store, list(pipeline.events(1, failing)))
    for table in tables:
        answer = ask(store, "why", name=pipeline.uri(table))
        blamed = {cause["name"] for cause in answer["causes"] if cause["kind"] == "failed_run"}
        upstream = pipeline.upstream(table)
        if is_exact:
            assert (blamed, answer["gaps"]) == ({failing.job} if failing.table in upstream else set(), [])
        elif failing.table in upstream and failing.job not in blamed:
            on_the_way = [pipeline.steps[each] for each in upstream if failing.table in pipeline.upstream(each)]
            assert any(step.hidden and step.job in answer["partly_seen"] for step in on_the_way)
