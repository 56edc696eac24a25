import json

import pytest
from typer.testing import CliRunner

from contrail.cli import build_app
from contrail.store import Store
from tests.support import shop
from tests.support.events import load, run


@pytest.fixture
def contrail(tmp_path):
    url = f"sqlite:///{tmp_path / 'store.db'}"
    with Store(url) as store:
        shop.fill(store)
        load(store, run("odd", 0, ["shop.orders"], ["[red]a\x1b[2J\nb"]))

    def invoke(*arguments):
        result = CliRunner().invoke(build_app(arguments[0]), [*map(str, arguments), "--store", url])
        assert result.exit_code == 0, result.exception
        return result.stdout

    return invoke


def test_impact(contrail):
    lines = contrail("impact", "dim.orders", "--column", "amount").splitlines()
    assert "  Sales Overview  (finance)" in lines
    assert "  mart.daily_revenue  revenue  (analytics)" in lines
    assert "  exports/crm.csv  possibly  (analytics)" in lines
    assert "Owners: analytics, finance" in lines


def test_impact_shows_the_step_that_leads_to_each_dataset(contrail):
    lines = contrail("impact", "shop.orders", "--column", "amount").splitlines()
    after = lines[lines.index("  mart.daily_revenue  revenue  (analytics)") + 1]
    assert after == "      from dim.orders.amount by warehouse.build_revenue (aggregation)"


def test_a_dags_lineage_is_drawn_through_its_tasks(contrail):
    assert contrail("lineage", "etl/ingest", "--up").splitlines()[1:6] == [
        "◀ ingest",
        "├─◀ ingest.extract_customers",
        "│ └─● shop.customers  postgres://db:5432",
        "└─◀ ingest.extract_orders  failed",
        "  └─● shop.orders  postgres://db:5432",
    ]


def test_why(contrail):
    assert "1. Failed run  ingest.extract_orders  (data-engineering)" in contrail("why", "daily_revenue")
    causes = json.loads(contrail("why", "daily_revenue", "--json"))["causes"]
    assert [cause["kind"] for cause in causes] == ["failed_run", "row_count_change"]
    assert "Nothing failed, came late or changed" in contrail("why", "daily_revenue", "--at", "2026-05-13")


def test_tag_and_pii(contrail, tmp_path):
    assert "shop.customers.phone  a phone number" in contrail("pii")
    assert contrail("tag", "shop.customers", "pii", "--column", "PHONE").startswith("The column phone of postgres:")
    assert "certain   phone  tagged" in contrail("pii")
    printed = contrail("pii", "--csv", "-", "--html", tmp_path / "report.html")
    assert '"shop.customers","phone"' in printed and "<td>phone</td>" in (tmp_path / "report.html").read_text()


def test_unused(contrail):
    printed = contrail("unused", "--days", 5)
    assert "warehouse.build_audience  6 minutes in 6 runs" in printed
    assert "This rests on 9 days of history." in printed


def test_apply_reads_a_file_as_windows_saves_it(contrail, tmp_path):
    (tmp_path / "c.yaml").write_bytes("\ufeffconsumers:\r\n- name: Café\r\n  reads: dim.orders\r\n".encode())
    assert contrail("apply", tmp_path / "c.yaml").splitlines() == [
        "Applied 1 consumer, 0 datasets, 0 jobs, 0 tags and 0 aliases.",
        "Withdrew Sales Overview.",
    ]
    assert "Café" in contrail("impact", "dim.orders")


def test_names_stay_text(contrail):
    for printed in (contrail("impact", "shop.orders"), contrail("unused")):
        assert r"[red]a\x1b[2J\nb" in printed and "\x1b" not in printed
