"""examples/cosmos under a real scheduler: in Cosmos's three modes, and as one `dbt build` in a shell."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from contrail.store import Store
from tests.platform import engines
from tests.support.airflow import Airflow
from tests.support.environments import ROOT
from tests.support.events import ask
from tests.support.lineage_events import Events

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1800)]

IN_PROCESS = "shop"
COSMOS = [IN_PROCESS, "subprocess", "virtualenv"]
MODES = [*COSMOS, "bash"]
EDITED = [IN_PROCESS, "bash"]
"""These run three more times: unchanged, after a model has been edited, and after a bad order has come."""

FIRST_RUNS = {
    "countries_seed": "shop/seeds/countries.csv > shop.countries",
    "products_seed": "shop/seeds/products.csv > shop.products",
    "stg_customers_run": "landing.customers > shop.stg_customers",
    "stg_orders_run": "landing.orders > shop.stg_orders",
    "priced_orders_run": ">",
    "sales.run": "shop.products shop.stg_orders > shop.sales",
    "sales.test": "shop.sales >",
    "daily_revenue_run": "shop.sales > shop.daily_revenue",
    "mailing_list_run": "shop.countries shop.stg_customers > shop.mailing_list",
    "customer_history_snapshot": "shop.stg_customers > shop.customer_history",
}
LATER_RUNS = FIRST_RUNS | {
    "sales.run": "shop.products shop.sales shop.stg_orders > shop.sales",
    "customer_history_snapshot": "shop.customer_history shop.stg_customers > shop.customer_history",
}
TABLES_REACHED = {
    "landing.orders": "stg_orders sales daily_revenue",
    "landing.customers": "stg_customers mailing_list customer_history",
    "shop.products": "sales daily_revenue",
    "shop.countries": "mailing_list",
    "shop.daily_revenue": "",
}
COLUMNS_REACHED = {
    ("landing.orders", "quantity"): "stg_orders.quantity sales.amount daily_revenue.revenue",
    ("landing.orders", "customer_id"): "stg_orders.customer_id",
    ("landing.customers", "email"): "stg_customers.email mailing_list.email",
    ("shop.products", "price"): "sales.amount daily_revenue.revenue",
    ("shop.products", "title"): "",
    ("shop.countries", "country"): "mailing_list.country",
}


class Shop:
    def __init__(self, folder, postgres):
        self.folder = shutil.copytree(ROOT / "examples/cosmos", folder / "example")
        shutil.copy(Path(__file__).parent / "dags/cosmos_modes.py", self.folder / "dags")
        self.urls = {mode: postgres.create_database() for mode in MODES}
        self.databases = {mode: url.rpartition("/")[2] for mode, url in self.urls.items()}
        self.execute((self.folder / "landing.sql").read_text())

        login = {"host": "127.0.0.1", "port": postgres.port, "user": postgres.user, "password": postgres.password}
        target = {"type": "postgres", "dbname": self.databases["bash"], "schema": "shop", **login}
        (self.folder / "profiles.yml").write_text(json.dumps({"shop": {"target": "prod", "outputs": {"prod": target}}}))
        settings = {
            **engines.NO_TELEMETRY,
            "AIRFLOW__COSMOS__CACHE_DIR": str(folder / "cache"),
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW_CONN_WAREHOUSE": self.urls[IN_PROCESS],
            "AIRFLOW_CONN_SUBPROCESS": self.urls["subprocess"],
            "AIRFLOW_CONN_VIRTUALENV": self.urls["virtualenv"],
            "DBT_REQUIREMENTS": " ".join(engines.DBT),
        }
        dags, python = self.folder / "dags", engines.cosmos_python()
        self.airflow = Airflow(folder / "home", dags, postgres.create_database(), settings, python).prepare()

    def execute(self, sql):
        for url in self.urls.values():
            with psycopg.connect(url) as connection:
                connection.execute(sql)

    def run(self, modes):
        """One round, with its events and with the answers that it leaves."""
        earlier = set(self.contrail("export").splitlines()) if (self.airflow.home / "contrail").exists() else set()
        for mode in modes:
            self.airflow.trigger(mode)
        states = {mode: self.airflow.wait_for(mode, timeout=1200) for mode in modes}
        lines = [line for line in self.contrail("export").splitlines() if line not in earlier]
        events = Events("\n".join(lines), self.folder, *self.databases.values())
        tables = {(mode, table): self.reached(mode, table) for mode in modes for table in TABLES_REACHED}
        columns = {(mode, *column): self.reached(mode, *column) for mode in modes for column in COLUMNS_REACHED}
        marts = ("mailing_list", "sales", "daily_revenue", "customer_history")
        causes = {(mode, mart): self.causes(mode, mart) for mode in modes for mart in marts}
        return SimpleNamespace(states=states, events=events, tables=tables, columns=columns, causes=causes)

    def contrail(self, *arguments):
        return self.airflow.run("contrail", *arguments, check=False).stdout

    def ask(self, question, **arguments):
        with Store(f"sqlite:///{self.airflow.home}/contrail/contrail.db") as store:
            return ask(store, question, **arguments)

    def reached(self, mode, table, column=None):
        answer = self.ask("impact", name=f"{self.databases[mode]}.{table}", column=column)
        found = answer["columns"] if column else answer["datasets"]
        assert {each["certainty"] for each in found} <= {"certain"}, answer
        assert not answer["partly_seen"], answer
        names = [each["name"].removeprefix(f"{self.databases[mode]}.shop.") for each in found]
        if column:
            return {f"{name}.{each['column']}" for name, each in zip(names, found, strict=True)}
        return set(names)

    def causes(self, mode, mart):
        answer = self.ask("why", name=f"{self.databases[mode]}.shop.{mart}")
        return [(cause["kind"], cause["evidence"]) for cause in answer["causes"] + answer["earlier"]]


@pytest.fixture(scope="module")
def shop(postgres, tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("cosmos"), postgres)


@pytest.fixture(scope="module")
def rounds(shop):
    models = shop.folder / "shop/models/marts"
    with shop.airflow.scheduling():
        first = shop.run(MODES)
        later = shop.run(EDITED)
        (models / "mailing_list.sql").write_text(
            "select email, country_code as country from {{ ref('stg_customers') }}"
        )
        edited = shop.run(EDITED)
        shop.execute("INSERT INTO landing.orders VALUES (4, 1, 1, NULL, 'paid', '2026-05-12')")
        failing = shop.run(EDITED)
    return SimpleNamespace(first=first, later=later, edited=edited, failing=failing)


def flows(events, mode):
    return {task: events.flow(f"{mode}.{task}") for task in FIRST_RUNS}


def test_every_run_is_fully_seen(rounds):
    for each in (rounds.first, rounds.later, rounds.edited):
        for mode, states in each.states.items():
            assert set(states.values()) == {"success"}, (mode, states)
            for task in states.keys() - {"priced_orders_run"}:
                seen = each.events.run_facet(f"{mode}.{task}", "contrail_observation")
                assert (mode, task, seen["coverage"], seen["reasons"]) == (mode, task, "full", [])


@pytest.mark.parametrize("mode", COSMOS)
def test_each_task_has_its_models_sources_and_its_table(rounds, mode):
    assert flows(rounds.first.events, mode) == FIRST_RUNS
    if mode in rounds.later.states:
        assert flows(rounds.later.events, mode) == LATER_RUNS


@pytest.mark.parametrize("mode", MODES)
def test_impact_is_exact_to_the_column(rounds, mode):
    for each in (rounds.first, rounds.later):
        if mode in each.states:
            for table, expected in TABLES_REACHED.items():
                assert (table, each.tables[mode, table]) == (table, set(expected.split()))
            for column, expected in COLUMNS_REACHED.items():
                assert (column, each.columns[(mode, *column)]) == (column, set(expected.split()))


def test_a_seeds_file_reaches_its_own_branch_in_every_mode(rounds, shop):
    answer = shop.ask("impact", name=str(shop.folder / "shop/seeds/products.csv"), column="price")
    columns = ("products.price", "sales.amount", "daily_revenue.revenue")
    expected = {f"{database}.shop.{column}" for database in shop.databases.values() for column in columns}
    assert {f"{each['name']}.{each['column']}" for each in answer["columns"]} == expected


def test_one_build_names_only_the_projects_data(rounds):
    tables = {name for flow in FIRST_RUNS.values() for name in flow.split()}
    for each in (rounds.first, rounds.later):
        assert set(each.events.flow("bash.build").split()) == tables


def test_a_later_run_is_no_change(rounds):
    assert {key: causes for key, causes in rounds.later.causes.items() if causes} == {}


@pytest.mark.parametrize("mode", EDITED)
def test_an_edited_model_is_one_change_and_loses_its_old_source(rounds, mode):
    edited = rounds.edited
    assert [kind for kind, _ in edited.causes[mode, "mailing_list"]] == ["code_change"]
    assert edited.causes[mode, "daily_revenue"] == edited.causes[mode, "customer_history"] == []
    assert edited.tables[mode, "shop.countries"] == set()
    assert edited.tables[mode, "landing.customers"] == set(TABLES_REACHED["landing.customers"].split())


@pytest.mark.parametrize("mode", EDITED)
def test_a_failed_test_is_a_failed_check_on_its_model(rounds, mode):
    (evidence,) = [text for kind, text in rounds.failing.causes[mode, "sales"] if kind == "failed_assertion"]
    assert "shop.sales failed a check" in evidence
    assert "not_null_sales_amount: not_null on amount" in evidence


def test_no_row_variable_or_password_is_in_an_event(rounds, postgres):
    for each in vars(rounds).values():
        for secret in ("LEAK_", "Teapot", "first@example.com", postgres.password):
            assert secret not in each.events.text
