import subprocess
import sys

import pytest

DAG = "dags/shop_warehouse.py"


@pytest.fixture
def check(repository, demo_home):
    repository.start({f"dags/{path.name}": path.read_text() for path in (demo_home / "dags").glob("*.py")})
    store = f"sqlite:///{demo_home}/contrail/contrail.db"
    command = [sys.executable, "-m", "contrail", "check", "--base", "main", "--store", store]
    return lambda: subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [
        ("sum(amount) AS revenue, ", "", "mart.daily_revenue.revenue"),
        ("email, country, CAST", "email, CAST", "dim.orders.country"),
    ],
)
def test_dropping_a_column_that_the_dashboard_depends_on_fails_and_names_it(repository, check, old, new, column):
    repository.edit(DAG, old, new)
    result = check()
    assert result.returncode == 1, result.stderr
    assert "## Contrail check: 1 breaking change" in result.stdout and f"Column `{column}` is dropped" in result.stdout
    assert "| **`Sales Overview`** | dashboard | `sales` |" in result.stdout


def test_dropping_an_unread_column_passes(repository, check):
    repository.edit(DAG, "SELECT order_id, customer_id", "SELECT customer_id")
    result = check()
    assert result.returncode == 0, result.stdout + result.stderr
    assert "### No known reader\n\n- Column `dim.orders.order_id` is dropped" in result.stdout


def test_a_column_that_a_python_task_no_longer_selects_is_followed_through_its_files(repository, check):
    repository.edit("dags/shop_ingest.py", "email, country FROM", "email FROM")
    result = check()
    assert result.returncode == 1
    assert "Column `customers.country` is no longer selected" in result.stdout
    assert "| **`Sales Overview`** | dashboard |" in result.stdout


def test_a_task_that_is_still_defined_but_no_longer_called(repository, check):
    repository.edit(DAG, "build_daily_revenue(), ", "")
    result = check()
    assert result.returncode == 1
    assert "`mart.daily_revenue` is no longer written" in result.stdout and "Sales Overview" in result.stdout


def test_an_email_address_in_the_revenue_mart_is_reported(repository, check):
    repository.edit(DAG, "SELECT order_date, country,", "SELECT order_date, country, min(email) AS contact,")
    result = check()
    assert result.returncode == 0
    assert "| `mart.daily_revenue.contact` | `dim.orders.email` | certain |" in result.stdout
