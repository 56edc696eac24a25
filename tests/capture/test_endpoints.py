"""What a finished request is called, and what it counts as. Nothing here opens a connection."""

import pytest

from contrail.capture import recorder, reports
from contrail.capture.http.requests import report_request
from tests.support.recording import record
from tests.support.unspelled import leaked, name, value

SERVICE_KEY = "open-sesame"


def finish(method, url, body=""):
    report_request(recorder.current, method, url, sent_data=bool(body), status=200, body=body)


def urls(datasets):
    return sorted(namespace + path for namespace, path in datasets)


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://me:word@API.example:443/v1/users/?page=2#top", "https://api.example/v1/users"),
        ("http://[::1]:8080", "http://[::1]:8080/"),
        ("https://api.example/rest/api/3/issue/7", "https://api.example/rest/api/3/issue/*"),
        ("https://api.example/users/ann@shop.example/orders;jsession=1", "https://api.example/users/*/orders"),
        ("https://api.example/customers/cus_NffrFeUfNV2Hib", "https://api.example/customers/*"),
        ("https://api.example/v6/9f86d081884c7d659a2feaa0/latest", "https://api.example/v6/*/latest"),
        ("https://api.example/open-sesame/latest", "https://api.example/*/latest"),
        ("https://api.example/apikey/plain/latest", "https://api.example/apikey/*/latest"),
        ("https://api.example/daily/2026-05-12/orders_20260512.csv", "https://api.example/daily/*/orders_*.csv"),
        (f"https://api.example/people/{value(0)}.json", "https://api.example/people/*"),
        (f"https://{value(0)}.shops.example/orders", "https://*.shops.example/orders"),
        (f"https://www.{value(0)}.com:8443/about", "https://*/about"),
    ],
)
def test_an_endpoints_name(url, sent, monkeypatch):
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "")  # it spells out the URL
    with record() as seen:
        finish("GET", url)
    assert urls(seen.observation.inputs) == [sent]


def test_settings_spell_out_a_name_but_a_secret_does_not(monkeypatch):
    monkeypatch.setenv("CRM_URL", f"https://{name(0)}.example/{name(1)}")
    monkeypatch.setenv("CRM_TOKEN", value(0))
    with record() as seen:
        finish("GET", f"https://{name(0)}.example/{name(1)}/{name(2)}/{value(0)}")
        recorder.current.add(reports.Names(name(2)))
    assert urls(seen.observation.inputs) == [f"https://{name(0)}.example/{name(1)}/{name(2)}/*"]


def test_a_gap_does_not_tell_a_host_that_came_from_data():
    with record() as seen:
        finish("GET", f"https://{value(0)}.com/")
        recorder.gap("ran a program")
    assert not leaked(repr(seen.observation.gaps))


def test_a_crawl_stays_bounded_and_fully_seen():
    with record() as seen:
        for number in range(5_000):
            finish("GET", f"https://site-{number}.com/wiki/page-{number}")
        held = len(recorder.current.destination._datasets.notes)
    assert (urls(seen.observation.inputs), seen.observation.gaps) == (["https://*/wiki/*"], [])
    assert held <= 1_001


@pytest.mark.parametrize(
    ("url", "dataset"),
    [
        ("https://lake.s3.amazonaws.com/in/a.csv?X-Amz-Signature=0", ("s3://lake", "in/a.csv")),
        ("https://s3.eu-west-1.amazonaws.com:443/lake/in/a.csv", ("s3://lake", "in/a.csv")),
        ("http://minio:9000/lake/a.csv?X-Amz-Date=1&X-Amz-Signature=0", ("s3://lake", "a.csv")),
        ("https://storage.googleapis.com/lake/a.csv", ("gs://lake", "a.csv")),
        ("https://acme.blob.core.windows.net/lake/a.csv?sig=0", ("abfss://lake@acme.dfs.core.windows.net", "a.csv")),
    ],
)
def test_an_object_keeps_its_name_over_http(url, dataset):
    with record() as seen:
        finish("GET", url)
    assert list(seen.observation.inputs) == [dataset]


@pytest.mark.parametrize(
    ("request_", "body", "outcome"),
    [
        ("POST api.example/oauth2/v2.0/token", "code=1", "nothing"),
        ("POST api.example/api/login", "{}", "nothing"),
        ("POST api.example/api/session", '{"password": "x"}', "nothing"),
        ("POST api.example/api/sessions", '[{"visitor": 1}]', "write"),
        ("GET api.example/v1/tokens", "", "read"),
        ("GET api.example/api/v1/health", "", "nothing"),
        ("GET api.example/topics/health", "", "read"),
        ("GET api.example/orders/7/status", "", "read"),
        ("POST hooks.slack.com/workflows/a", "{}", "nothing"),
        ("POST gateway/services/T0001/B0001/abc", "{}", "nothing"),
        ("POST slack.com/api/chat.postMessage", "{}", "nothing"),
        ("GET slack.com/api/conversations.history", "", "read"),
        ("POST acme.webhook.office.com/webhookb2/a", "{}", "nothing"),
        ("POST discord.com/api/webhooks/123456/abc", "{}", "nothing"),
        ("GET api.telegram.org/bot123456:ABC/sendMessage?text=done", "", "nothing"),
        ("POST events.pagerduty.com/v2/enqueue", "{}", "nothing"),
        ("GET api.pagerduty.com/incidents", "", "read"),
        ("POST api.eu.opsgenie.com/v2/alerts", "{}", "nothing"),
        ("POST api.sendgrid.com/v3/mail/send", "{}", "nothing"),
        ("PUT api.sendgrid.com/v3/marketing/contacts", "{}", "write"),
        ("POST chat.example/hooks/abc", '{"text": "done"}', "nothing"),
        ("POST crm.example/hooks/leads", '{"email": "a"}', "write"),
        ("GET airflow:8080/api/v2/dags/d/dagRuns", "", "nothing"),
        ("POST search:9200/people/_search", "{}", "read"),
        ("POST api.example/crm/v3/objects/contacts/search", "{}", "read"),
        ("POST api.example/crm/export", "rows", "write"),
        ("POST api.example/v1/geocode", "{}", "read write"),
        ("POST api.example/graphql", '{"id": "stored"}', "read write"),
        ("POST spark.example/batches", '{"file": "job.py"}', "Livy"),
        ("POST api.example/batches", "[1]", "write"),
        ("POST cloud.getdbt.com/api/v2/accounts/1/jobs/2/run/", "{}", "dbt Cloud"),
        ("POST airbyte:8000/api/v1/connections/sync", "{}", "Airbyte"),
        ("POST api.fivetran.com/v1/connectors/a/force", "", "Fivetran"),
        ("POST cluster/api/v1/namespaces/etl/pods", "{}", "Kubernetes"),
        ("POST etl.example/pipelines/7/trigger", "", "a job runner"),
        ("POST trino/v1/statement", "SHOW TABLES", "Trino"),
        ("POST warehouse/", "INSERT INTO a SELECT 1", "a SQL database"),
        ("GET warehouse/?query=SELECT+a+FROM+b", "", "a SQL database"),
        ("POST glue.eu-west-1.amazonaws.com/", "{}", "AWS"),
        ("GET a1.execute-api.eu-west-1.amazonaws.com/prod/users", "", "read"),
        ("POST dataflow.googleapis.com/v1b3/projects/p/templates:launch", "{}", "Google Cloud"),
        ("GET sheets.googleapis.com/v4/spreadsheets/a/values/b", "", "read"),
    ],
)
def test_what_a_request_is_for(request_, body, outcome):
    method, address = request_.split()
    with record() as seen:
        finish(method, f"https://{address}", body)
    found = ["read"] * len(seen.inputs) + ["write"] * len(seen.outputs)
    found += [gap.subject for gap in seen.observation.gaps]
    assert (" ".join(found) or "nothing") == outcome
