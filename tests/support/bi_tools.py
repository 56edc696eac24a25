"""Stand-ins for the APIs of Superset and Metabase, and a store that knows a small shop's tables.

Superset's has the forms of the real one in tests/platform/test_superset.py. Metabase's is written from its API docs.
"""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from contrail.model.lineage import DatasetId
from contrail.scan.facts import Column, Dataset, Note, Problem, Reader
from contrail.scan.scanning import Context
from tests.support.scans import OnStore, scan, source_of

PASSWORD = "SECRET_bi/pass#word"
WAREHOUSE = "postgres://db:5432"
SHOP = {
    "orders": ["id", "customer_id", "amount", "tax", "status", "created_at", "note"],
    "customers": ["id", "name", "email", "country", "created_at"],
    "refunds": ["order_id", "reason"],
}


only_on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def know_shop(store, namespace=WAREHOUSE, prefix="shop.public", tables=SHOP):
    def column(name):
        return Column(name, tags=["pii"] * (name == "email"))

    facts = [
        Dataset(DatasetId(namespace, f"{prefix}.{name}"), list(map(column, columns)), "TABLE", is_live=True)
        for name, columns in tables.items()
    ]
    scan(store, source_of(*facts, name=namespace + prefix))


class Found:
    """The facts of a scan. `reads` has each reader's columns as `table.column`, and `table.?` for any others."""

    def __init__(self, store, source):
        self.facts = list(source.read(Context(OnStore(store))))
        self.readers = {fact.name: fact for fact in self.facts if isinstance(fact, Reader)}
        self.notes = "\n".join(fact.message for fact in self.facts if isinstance(fact, Note))
        self.problems = [fact.message for fact in self.facts if isinstance(fact, Problem)]

    def reads(self, name):
        marks = {"(maybe others)": "?", "(no column)": "-"}
        reads = self.readers[name].reads
        found = [f"{table.name.split('.')[-1]}.{marks.get(each, each)}" for table in reads for each in reads[table]]
        return " ".join(sorted(found + ["GAP"] * bool(self.readers[name].gaps)))


def sorted_words(text):
    return " ".join(sorted(text.split()))


class StandIn:
    prefix = ""

    def __init__(self):
        self.requests = []
        self.faults = {}
        """For a pattern of paths, the replies that come in place of the next ones."""
        self.tokens = set()
        self.is_admin = True

    def new_token(self):
        token = f"SECRET_token_{len(self.requests)}"
        self.tokens.add(token)
        return token

    def reply(self, method, target, headers, body):
        url = urlsplit(target)
        self.requests.append(url.path)
        for pattern, replies in self.faults.items():
            if re.search(pattern, url.path) and replies:
                fault = replies.pop(0)
                reply = fault() if callable(fault) else fault
                if reply:
                    return reply
        if not url.path.startswith(f"{self.prefix}/api/"):
            return 404, "<html>Not found</html>"
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        return self.answer(method, url.path.removeprefix(self.prefix), query, headers, body)

    @contextlib.contextmanager
    def serving(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                status, content, *headers = stand_in.reply(self.command, self.path, self.headers, body)
                if status is None:
                    self.close_connection = True
                    return
                encoded = (content if isinstance(content, str) else json.dumps(content)).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(encoded), **dict(*headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(encoded)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            yield self
            server.shutdown()


def _add(items, content):
    key = max(items, default=0) + 1
    items[key] = {"id": key, **content}
    return key


class Superset(StandIn):
    def __init__(self):
        super().__init__()
        self.items = {kind: {} for kind in ("dashboard", "chart", "dataset", "database", "rowlevelsecurity")}
        self.database("Shop", "postgresql+psycopg2://bi:XXXXXXXXXX@db/shop")

    def database(self, name, uri):
        content = {"database_name": name, "sqlalchemy_uri": uri, "backend": re.match(r"\w+", uri)[0]}
        return _add(self.items["database"], content)

    def dataset(self, name, columns=None, *, database=1, calculated=None, metrics=None, **more):
        listed = dict.fromkeys(SHOP[name] if columns is None else columns) | (calculated or {})
        content = {
            "table_name": name,
            "schema": "public",
            "database": {key: self.items["database"][database][key] for key in ("id", "database_name", "backend")},
            "columns": [
                {"column_name": key, "expression": sql, "is_dttm": key.endswith("_at")} for key, sql in listed.items()
            ],
            "metrics": [
                {"metric_name": key, "expression": sql} for key, sql in {"count": "COUNT(*)", **(metrics or {})}.items()
            ],
        }
        return _add(self.items["dataset"], content | more)

    def dashboard(self, title, **metadata):
        owners = [{"id": 1, "first_name": "Ada", "last_name": "Admin", "email": "ada@example.com"}]
        content = {"dashboard_title": title, "owners": owners, "json_metadata": json.dumps(metadata)}
        return _add(self.items["dashboard"], content)

    def chart(self, title, dataset, viz_type="pie", on=(), **form):
        content = {
            "slice_name": title,
            "viz_type": viz_type,
            "params": json.dumps({"viz_type": viz_type, **form}),
            "datasource_id": dataset,
            "datasource_type": "table",
            "dashboards": [{"id": key} for key in on],
            "owners": [{"id": 2, "first_name": "Bo", "last_name": "Analyst"}],
        }
        for key in on:
            self.items["dashboard"][key].setdefault("charts", []).append(title)
        return _add(self.items["chart"], content)

    def answer(self, method, path, query, headers, body):
        if path == "/api/v1/security/login":
            if (body["username"], body["password"]) != ("ada", PASSWORD):
                return 401, {"message": "Not authorized"}
            return 200, {"access_token": self.new_token()}
        if headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return 401, {"msg": "Token has expired"}
        kind, key, *rest = path.removeprefix("/api/v1/").split("/")
        if kind == "me":
            return 200, {"result": {"roles": {"Admin" if self.is_admin else "Gamma": []}}}
        if not self.is_admin and (kind == "rowlevelsecurity" or rest == ["connection"]):
            return 403, {"message": "Forbidden"}
        if key:
            found = self.items[kind].get(int(key))
            return (200, {"result": found}) if found else (404, {"message": "Not found"})
        asked = {name: int(number) for name, number in re.findall(r"(\w+):(\d+)", query["q"])}
        size = min(asked["page_size"], 100)
        start = asked.get("page", 0) * size
        page = list(self.items[kind].values())[::-1][start : start + size]
        listed = [
            {key: value for key, value in each.items() if key not in ("json_metadata", "charts")} for each in page
        ]
        return 200, {"count": len(self.items[kind]), "result": listed}


class Metabase(StandIn):
    API_KEY = "mb_SECRET_key"

    def __init__(self):
        super().__init__()
        kinds = "database table field card dashboard segment measure legacy-metric native-query-snippet user"
        self.items = {kind: {} for kind in kinds.split()}
        self.forbidden = set()
        self.ids = {}
        """Of each table and each `table.field`."""
        for number in range(1, 61):
            self.add("user", email=f"user{number}@example.com")
        details = {"host": "db", "port": 5432, "dbname": "shop", "user": "bi", "password": "SECRET_db"}
        database = self.add("database", name="Shop", engine="postgres", details=details)
        for name, columns in SHOP.items():
            self.table(database, "public", name, columns)
        self.items["field"][self.ids["orders.customer_id"]]["fk_target_field_id"] = self.ids["customers.id"]

    def add(self, kind, **content):
        return _add(self.items[kind], content)

    def table(self, database, schema, name, columns):
        key = self.ids[name] = self.add("table", name=name, schema=schema, db_id=database)
        for column in columns:
            self.ids[f"{name}.{column}"] = self.add("field", name=column, table_id=key, nfc_path=None, dimensions=[])
        return key

    def card(self, name, query, **more):
        creator = {"id": 2, "email": "user2@example.com"}
        return self.add("card", **{"name": name, "dataset_query": query, "type": "question", "creator": creator} | more)

    def dashboard(self, name, *tiles, **more):
        dashcards = [tile if isinstance(tile, dict) else {"card_id": tile} for tile in tiles]
        return self.add("dashboard", name=name, creator_id=55, dashcards=dashcards, **more)

    def answer(self, method, path, query, headers, body):
        if path == "/api/session":
            if (body["username"], body["password"]) != ("ada", PASSWORD):
                return 401, {"errors": {"password": "did not match stored password"}}
            return 200, {"id": self.new_token()}
        if headers.get("X-API-Key") != self.API_KEY and headers.get("X-Metabase-Session") not in self.tokens:
            return 401, "Unauthenticated"
        kind, key = [*path.removeprefix("/api/").split("/"), ""][:2]
        if key == "current":
            return 200, {"id": 1, "is_superuser": self.is_admin}
        if not key:
            return 200, self._list(kind, query)
        if (kind, int(key)) in self.forbidden:
            return 403, "You don't have permissions to do that."
        found = self.items.get(kind, {}).get(int(key))
        if not found:
            return 404, "Not found."
        if kind == "table":
            return 200, found | {
                "fields": [each for each in self.items["field"].values() if each["table_id"] == int(key)]
            }
        return 200, found if self.is_admin else found | {"details": None}

    def _list(self, kind, query):
        shown = [each for key, each in self.items[kind].items() if (kind, key) not in self.forbidden]
        if kind == "user":
            start = int(query.get("offset", 0))
            return {"data": shown[start : start + int(query.get("limit", 50))], "total": len(shown)}
        return [each | {"dashcards": None} for each in shown if not each.get("archived")]
