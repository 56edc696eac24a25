"""The demo's lineage, which must be the same however Airflow runs it."""

from tests.support.lineage_events import Events

_ORDER = ("order_id", "customer_id", "ordered_on", "amount")
_RANKING = "shop_warehouse.rank_customers.return_value"


def _same(source, target, *columns):
    return {f"{source}.{column} > {target}.{column}" for column in columns}


DEMO_EDGES = {
    "shop_ingest.extract_orders": ("orders > lake/raw/orders", _same("orders", "lake/raw/orders", *_ORDER, "status")),
    "shop_ingest.extract_customers": (
        "customers > lake/raw/customers",
        _same("customers", "lake/raw/customers", "customer_id", "email", "country"),
    ),
    "shop_ingest.process_orders": (
        "lake/raw/customers lake/raw/orders > lake/processed/orders",
        _same("lake/raw/orders", "lake/processed/orders", *_ORDER)
        | _same("lake/raw/customers", "lake/processed/orders", "email", "country"),
    ),
    "shop_warehouse.load_orders": (
        "lake/processed/orders > dim.orders",
        _same("lake/processed/orders", "dim.orders", "order_id", "customer_id", "email", "country", "amount")
        | {"lake/processed/orders.ordered_on > dim.orders.order_date"},
    ),
    "shop_warehouse.build_daily_revenue": (
        "dim.orders > mart.daily_revenue",
        _same("dim.orders", "mart.daily_revenue", "order_date", "country")
        | {"dim.orders.amount > mart.daily_revenue.revenue", "dim.orders.email > mart.daily_revenue.buyers"},
    ),
    "shop_warehouse.rank_customers": (
        f"dim.orders > {_RANKING}",
        {f"dim.orders.email > {_RANKING}.email", f"dim.orders.amount > {_RANKING}.spent"},
    ),
    "shop_warehouse.save_top_customers": (
        f"{_RANKING} > mart.top_customers",
        _same(_RANKING, "mart.top_customers", "email", "spent"),
    ),
}


def edges_of(exported, home):
    events = Events(exported, home / "shop", "warehouse.")
    tasks = {
        event["job"]["name"]
        for event in events.all
        if event["job"]["name"].startswith(("shop_ingest.", "shop_warehouse."))
    }
    return {task: (events.flow(task), events.columns(task)) for task in tasks}
