import json
import re

import pytest

from contrail.delivery import scrub
from contrail.delivery.masks import Masks, mask_shell
from contrail.privacy.errors import Wording
from contrail.privacy.user_code import UserCode
from contrail.support.errors import ContrailError


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        ("could not reach postgresql://etl:p@ss@db:5432/wh", "could not reach postgresql://***@db:5432/wh"),
        ("GET https://host/a?X-Amz-Signature=abc&b=1 failed", "GET https://host/a?*** failed"),
        ("host=db password=hunter2 failed", "host=db password=*** failed"),
        ("sent Bearer abcdefgh12345", "sent Bearer ***"),
        ('relation "mart.orders" does not exist\nLINE 1: SELECT 1', 'relation "mart.orders" does not exist'),
        ('invalid input syntax for type integer: "Ann"', "invalid input syntax for type integer: '***'"),
        ("duplicate key\nDETAIL:  Key (email)=(ann) already exists.", "duplicate key"),
        ("(Error) bad [SQL: SELECT 'Ann'] [parameters: ('Bo',)]", "(Error) bad [SQL: ***"),
        ("can't parse b'Ann', it's \"O'Brien\"", "can't parse b'***', it's '***'"),
        ("'NoneType' object has no attribute 'total'", "'NoneType' object has no attribute 'total'"),
        ("bad name 'Ann'", "bad name '***'"),
        ("no user ann@example.com with card 4111 1111 1111 1111", "no user *** with ***"),
        ("Unknown format, unable to parse: Ann Li", "Unknown format, unable to parse: ***"),
        ("no order ORD_A12 or AB123456X in daily_revenue", "no order *** or *** in daily_revenue"),
        ('column "known value" does not exist', "column '***' does not exist"),
        ("cut off 'Ann", "cut off '***'"),
        ("no row Known Value here", "no row *** here"),
        ("the key is s3cret", "the key is ***"),
    ],
)
def test_error_messages(message, masked):
    wording = Wording()
    wording.add_names(["mart.orders", "total", "daily_revenue", "db", "wh", "postgresql"])
    assert Masks(["s3cret"], ["Known Value"]).error(message, wording) == masked


def test_a_link_keeps_its_query_unless_that_is_a_signature():
    links = "http://airflow/tasks/t?try_number=1 https://b/k?se=1&sig=abc"
    assert Masks().secrets(links) == "http://airflow/tasks/t?try_number=1 https://b/k?***"


def test_a_stack_trace_keeps_its_places_and_loses_its_code():
    trace = 'Traceback (most recent call last):\n  File "/d/a.py", line 3, in f\n    g("Ann")\nKeyError: \'Ann\'\n'
    assert (
        Masks().stack_trace(trace, Wording())
        == 'Traceback (most recent call last):\n  File "/d/a.py", line 3, in f\nKeyError'
    )


@pytest.mark.parametrize(
    ("script", "masked"),
    [
        ("A=x /bin/curl -H 'k: v' -uann:pw --data=x url > out", "A=*** curl -H *** -u*** --data=*** *** > ***"),
        ("cd /x && ./run.sh | gzip\necho done", "cd *** && run.sh | gzip\necho ***"),
        ("# note\npsql <<EOF\nann secret\nEOF\nls", "psql\nls"),
        ("echo 'never closed", "***"),
        ("cat <<EOF\nann", "***"),
        ("echo hi # it is ann; bo", "echo ***"),
    ],
)
def test_shell_commands(script, masked):
    assert mask_shell(script) == masked


@pytest.mark.parametrize(
    ("uri", "masked"),
    [
        ("https://h/a.csv?sig=abc", "https://h/a.csv?***"),
        ("s3://b/to/ann@example.com/a.csv", "s3://b/to/***/a.csv"),
        ("s3://b/customer=ann/C-904211.csv", "s3://b/customer=***/***.csv"),
        ("s3://b/orders.csv", "s3://b/orders.csv"),
    ],
)
def test_an_assets_uri_is_masked_wherever_airflow_repeats_it(uri, masked):
    def run_facets(uri):
        timetable = {"asset_condition": {"objects": [{"name": uri, "uri": uri}]}}
        return {
            "airflow": {"dag": {"timetable": timetable}, "task": {"outlets": str([{"uri": uri}])}},
            "jobDependencies": {"upstream": [{"airflow": {"asset_events": [{"asset_uri": uri}]}}]},
        }

    conf = {"airflowDagRun": {"dagRun": {"conf": {"customer": "C-904211"}}}}
    scrubbed = scrub.Scrubber().event({"run": {"facets": run_facets(uri) | conf}})["run"]["facets"]
    assert {name: scrubbed[name] for name in run_facets(uri)} == run_facets(masked)


def event(**job_facets):
    airflow = {
        "dagRun": {"conf": {"who": "SECRET_CONF", "nested": {"n": [123456]}}, "note": "SECRET_NOTE", "run_id": "r"},
        "task": {"task_id": "t", "retries": 2, "parameters": {"p": "SECRET_BIND"}, "pass_value": 987654},
        "taskInstance": {"rendered_map_index": "SECRET_INDEX", "try_number": 1},
    }
    run_facets = {
        "airflow": airflow,
        "custom": {"text": "for SECRET_CONF"},
        "errorMessage": {"message": "'SECRET_ERROR'"},
    }
    return {"run": {"runId": "1", "facets": run_facets}, "job": {"namespace": "n", "name": "j", "facets": job_facets}}


FULL = event(
    sql={"query": "SELECT 'SECRET_SQL'"},
    sourceCode={"language": "python", "sourceCode": "x = 'SECRET_CODE'"},
)


@pytest.mark.parametrize(
    ("reveal", "revealed"),
    [
        (None, set()),
        ("sql_literals", {"SECRET_SQL"}),
        ("run_conf", {"SECRET_CONF", "123456"}),
        ("task_parameters", {"SECRET_BIND", "SECRET_NOTE", "SECRET_INDEX", "987654"}),
        ("source_code", {"SECRET_CODE"}),
        ("error_text", {"SECRET_ERROR"}),
    ],
)
def test_each_setting_reveals_only_its_own(reveal, revealed):
    scrubbed = json.dumps(scrub.Scrubber(reveal=[reveal]).event(FULL))
    assert set(re.findall(r"SECRET_\w+|\d{6}", scrubbed)) == revealed


def test_secrets_are_masked_whatever_is_revealed():
    assert "SECRET_" not in json.dumps(scrub.Scrubber([r"SECRET_\w+"], reveal=scrub.REVEALABLE).event(FULL))


def test_names_lose_credentials_but_not_words_that_are_also_passwords():
    column_lineage = {
        "fields": {"password": {"inputFields": [{"namespace": "s3://conn@b", "name": "k", "field": "postgres"}]}}
    }
    datasets = [
        {
            "namespace": "postgres://etl:postgres@db:5432",
            "name": "postgres.public.t",
            "facets": {"columnLineage": column_lineage},
        },
        {"namespace": "abfss://data@acme.dfs.core.windows.net", "name": "postgres/t0ken-abc/x"},
    ]
    first, second = scrub.Scrubber(["postgres", "t0ken-abc"]).event({"outputs": datasets})["outputs"]
    assert (first["namespace"], first["name"]) == ("postgres://db:5432", "postgres.public.t")
    assert first["facets"]["columnLineage"]["fields"]["password"]["inputFields"] == [
        {"namespace": "s3://b", "name": "k", "field": "postgres"}
    ]
    assert (second["namespace"], second["name"]) == ("abfss://data@acme.dfs.core.windows.net", "postgres/***/x")


@pytest.mark.parametrize(
    ("path", "masked"),
    [
        ("/out/ann.lee@example.co.uk.csv.gz", "/out/***.csv.gz"),
        ("mail/ann%40example.com/inbox.json", "mail/***/inbox.json"),
        ("/out/invoice_C-904211.pdf", "/out/invoice_***.pdf"),
        ("/out/7c9e6679-7425-40de-944b-e07fc1f90ae7/x", "/out/***/x"),
        ("/out/orders_v2/xC-9042119", None),
        ("/out/data@prod.csv", None),
        ("/out/icon@2x.io.png", None),
    ],
)
def test_a_path_loses_addresses_and_a_runs_identifiers_but_not_its_names(path, masked, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    conf = {"table": "orders_v2", "customer": "C-904211", "order": "7c9e6679-7425-40de-944b-e07fc1f90ae7"}
    run = {"facets": {"airflow": {"dagRun": {"conf": conf}}}}
    (output,) = scrub.Scrubber().event({"run": run, "outputs": [{"namespace": "file", "name": path}]})["outputs"]
    assert output["name"] == (masked or path)


def test_the_result_is_strict_json():
    dataset = {"namespace": "file", "name": "/caf\udce9", "facets": {"own": {"ratio": float("nan"), "thing": object()}}}
    assert scrub.Scrubber().event({"inputs": [dataset]})["inputs"] == [
        {"namespace": "file", "name": "/caf?", "facets": {"own": {"ratio": None, "thing": "<object>"}}}
    ]


def test_a_facet_of_an_unexpected_shape_is_dropped():
    assert scrub.Scrubber().event(event(sql={"text": "SELECT 'SECRET'"}))["job"]["facets"] == {}


def test_an_unknown_thing_to_reveal_is_named(monkeypatch):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__REVEAL", "Run_Conf, passwords")
    with pytest.raises(ContrailError, match="has passwords, but"):
        scrub.revealed()
    assert scrub.revealed_if_valid() == set()


def test_a_gap_names_only_a_program_that_is_installed_or_in_the_code():
    cell = "".join(reversed("ellecqZ"))
    reasons = ["ran sort", "ran our_loader", f"ran {cell}"]
    event = {"run": {"facets": {"contrail_observation": {"coverage": "none", "reasons": reasons}}}, "job": {}}
    scrubbed = scrub.Scrubber(code=UserCode()).event(event)
    assert scrubbed["run"]["facets"]["contrail_observation"]["reasons"] == [*reasons[:2], "ran a program"]


def test_an_outputs_source_keeps_a_name_that_was_also_a_value():
    source = {"type": "DATASET", "namespace": "postgres://db:5432", "name": "wh.shop.orders"}
    output = {"namespace": "postgres://db:5432", "name": "wh.shop.sales", "facets": {"lineage": {"inputs": [source]}}}
    (sent,) = scrub.Scrubber(values=["shop"]).event({"outputs": [output]})["outputs"]
    assert sent["facets"]["lineage"]["inputs"] == [source]
