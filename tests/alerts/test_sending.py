"""Which messages go to whom, and when."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests

from contrail.alerts import sending, turns
from contrail.alerts.rounds import make_round
from contrail.client.remote import API
from contrail.doctor.alerts import alerts as doctor_alerts
from contrail.model import receiver_urls
from contrail.server.auth.tokens import Tokens
from contrail.store import Store, carrying
from contrail.store.database import tables as t
from contrail.support.errors import ContrailError
from tests.alerts.conftest import BOARD
from tests.support.events import ask, change, event, rows, run
from tests.support.scheduled import DagRun
from tests.support.server import app_client, contrail_command

BOTH = ["shop.load failed", "Cleared: shop.load failed"]
TOKEN = "T0kenT0kenT0kenT0kenT0ken"


def failing(world, url, more=""):
    return world.healthy().alerts_to(url, more).load(world.shop(4, fails=True))


def everything_in(store):
    return repr([rows(store, table) for table in t.metadata.tables.values()])


def test_one_message_when_it_opens_and_one_when_it_clears(either, hook, mail):
    either.healthy().apply(f"{BOARD}alerts:\n- to: {hook.url}\n- to: {mail.url}")
    for day, fails in ((4, True), (5, True), (6, False)):
        either.load(either.shop(day, fails=fails))
        either.round()
        change(either.store, "rebuild")
        assert either.round()["sent"] == 0
    assert hook.titles() == mail.titles() == BOTH
    assert [each["type"] for each in hook.messages] == ["failure", "success"]
    for text in (hook.messages[0]["message"], mail.messages[0].get_content()):
        assert "shop.load failed at 2026-05-15 02:02:06 UTC." in text
        assert "Log: http://airflow/dags/shop/load?try_number=1" in text
        assert "Dashboard: Sales (finance) https://bi.example.com/d/1" in text
        assert "Datasets: raw.orders, mart.revenue" in text


def test_messages_are_routed_by_owner_and_by_dataset(world, hook):
    filters = {
        "owner": "owners: [FINANCE]",
        "dataset": "datasets: [mart.revenue]",
        "pattern": "datasets: ['raw.*']",
        "twice": "owner: finance",
        "other_owner": "owners: [hr]",
        "upstream": "dataset: source",
        "other_pattern": "datasets: ['art.*']",
    }
    entries = [f"- {{to: '{hook.url}/{name}', {rule}}}" for name, rule in [*filters.items(), ("twice", "")]]
    world.healthy().apply(BOARD + "alerts:\n" + "\n".join(entries))
    world.load(world.shop(4, fails=True)).round()
    assert sorted(each["path"] for each in hook.messages) == [
        "/hook/dataset",
        "/hook/owner",
        "/hook/pattern",
        "/hook/twice",
    ]


def test_what_a_cause_left_stale_raises_no_second_alert(world, hook):
    world.load(run("later", 3, ["raw.orders"], ["t"], minute=600))
    failing(world, hook.url, "datasets: {t: {fresh_within: 25h}}").round()
    world.go_to(4, 12).round()
    world.load(world.shop(4, 13)).round()
    assert hook.titles() == BOTH[:1]
    world.load(run("later", 4, ["raw.orders"], ["t"], minute=900)).round()
    assert hook.titles() == BOTH
    assert [each["name"] for each in ask(world.store, "incidents", past=True)["past"]] == ["shop.load"]


def test_a_mute_covers_what_its_cause_has_left_behind(world, hook):
    world.load(run("later", 3, ["raw.orders"], ["t"], minute=600))
    failing(world, hook.url, "datasets: {t: {fresh_within: 25h}}").go_to(4, 12)
    change(world.store, "mute", name="shop.load")
    world.round()
    assert world.load(world.shop(4, 13)).round()["open"] == 1
    assert hook.messages == []


def test_a_missing_run_that_turns_out_to_be_silence_is_sent_once(world, hook):
    world.healthy().alerts_to(hook.url).go_to(4, 4).round()
    world.go_to(6, 0).round()
    assert world.wrong() == [("silence", "Airflow")]
    world.load(world.shop(6)).round()
    assert hook.titles() == ["shop did not run", "Cleared: shop did not run"]
    assert "Airflow may be down" in hook.messages[0]["message"]


def test_a_job_that_goes_on_failing_after_its_cause_has_gone_is_a_new_incident(world, hook):
    failing(world, hook.url).load(run("later", 4, ["raw.orders"], ["t"], minute=180, end="FAIL")).round()
    world.load(world.shop(4, 4)).round()
    assert hook.titles() == BOTH[:1]
    world.load(run("later", 4, ["raw.orders"], ["t"], minute=300, end="FAIL")).round()
    assert "later failed" in hook.titles()


def test_a_receiver_that_is_down_gets_both_messages_later_and_in_order(either, hook):
    hook.status = 503
    shown = f"json://{hook.address}"
    assert failing(either, hook.url).round()["failures"] == [{"to": shown, "error": "it answered HTTP 503"}]
    assert either.round(unattended=True)["failures"] == []  # it pauses
    for _ in range(4):
        either.load(either.shop(5)).round()
    assert ask(either.store, "alerting")["receivers"] == [{"to": shown, "waiting": 2, "error": "it answered HTTP 503"}]
    hook.status = 200
    either.go_to(5, 3).round(unattended=True)
    assert hook.titles() == BOTH


def test_a_slow_receiver_holds_up_neither_ingest_nor_another_process(either, hook):
    is_sending, may_reply = threading.Event(), threading.Event()
    hook.before_reply = lambda: (is_sending.set(), may_reply.wait(30))
    failing(either, f"{hook.url}?rto=30")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(either.round)
        assert is_sending.wait(30)
        either.load(run("other", 4))
        assert either.round()["sent"] == 0
        may_reply.set()
        assert first.result()["sent"] == 1
    assert hook.titles() == BOTH[:1]


def test_rounds_at_the_same_time_send_each_message_once(either, store_url, hook):
    def replica(_):
        with Store(store_url) as store:
            return make_round(store)["sent"]

    failing(either, hook.url).load(*(run(f"j{number}", 4, end="FAIL") for number in range(5)))
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(replica, range(3))) == 6
    assert len(set(hook.titles())) == len(hook.titles()) == 6


def test_the_work_of_a_process_that_died_is_taken_over(world, hook, monkeypatch):
    failing(world, hook.url)
    dead = turns.take(world.store, 0)
    assert world.round(unattended=True)["open"] == 0
    world.now += timedelta(minutes=3)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(sending, "_notify", lambda *_: exit())
        world.round(unattended=True)
    with pytest.raises(turns.TurnLostError), dead.write():
        pass
    world.now += timedelta(minutes=4)
    world.round(unattended=True)
    assert hook.titles() == BOTH[:1]


def test_old_history_sends_nothing(world, hook):
    world.healthy().alerts_to(hook.url, "datasets: {mart.revenue: {fresh_within: 26h}}").go_to(60, 0)
    world.load(world.shop(4, fails=True), run("other", 4, end="FAIL"))
    assert world.round()["open"] == 3
    assert hook.messages == []


def test_history_that_arrives_between_rounds_sends_nothing(world, hook):
    world.go_to(9, 3).apply(f"alerts: [{hook.url}]")
    for day in range(10):
        world.load(world.shop(day, fails=day == 7)).round(unattended=True)
    assert world.round(unattended=True)["open"] == 0
    assert hook.messages == []


def test_a_failure_while_no_round_was_made_is_still_sent(world, hook):
    world.load(run("j", 0)).apply(f"alerts: [{hook.url}]")
    world.round()
    world.load(run("j", 1, end="FAIL")).go_to(20, 0).round()
    assert hook.titles() == ["j failed"]


def test_flapping_is_damped(either, hook):
    either.apply(f"alerts: [{hook.url}]")
    for turn in range(12):
        either.load(DagRun("d", either.at(0, turn / 4), {}).task("t", ends=[["FAIL", "COMPLETE"][turn % 2]]).events)
        either.round()
    assert hook.titles() == ["d.t failed", "Cleared: d.t failed", "d.t failed"]
    assert either.wrong() == []
    either.go_to(0, 5).round()
    assert hook.titles()[3:] == ["Cleared: d.t failed"]


def test_a_mute_lasts_for_its_incident(either, hook):
    (incident,) = failing(either, hook.url).incidents()
    assert change(either.store, "mute", name=incident["id"]) == {"name": "shop.load", "muted": True, "until": None}
    either.round()
    assert either.incidents()[0]["muted"]
    either.load(either.shop(5)).round()
    assert hook.messages == []
    either.load(either.shop(6, fails=True)).round()
    assert hook.titles() == BOTH[:1]


def test_a_mute_ends_with_its_time_or_by_hand(world, hook):
    failing(world, hook.url).load(run("other", 4, end="FAIL"))
    url = world.store.url
    assert contrail_command(url, "alerts", "mute", "shop.load", "--for", "2h")[0] == 0
    assert contrail_command(url, "alerts", "mute", "other")[0] == 0
    assert contrail_command(url, "alerts", "send") == (0, "Sent 0 messages. 2 incidents open.\n")
    world.go_to(4, 4.1).round()
    assert contrail_command(url, "alerts", "unmute", "other") == (0, "other is no longer muted.\n")
    world.round()
    assert hook.titles() == ["shop.load failed", "other failed"]
    assert contrail_command(url, "alerts", "unmute", "other") == (1, "'other' is not muted")
    assert "no open incident has that id" in contrail_command(url, "alerts", "mute", "0123456789")[1]


def test_what_users_stated_moves_with_an_export(world, hook, tmp_path):
    failing(world, hook.url, "datasets: {source: {fresh_within: 26h}}")
    change(world.store, "mute", name="shop.load", duration="1d")
    with Store(f"sqlite:///{tmp_path}/new.db") as new, world.store.read() as old:
        new.ingest(world.store.events())
        for _ in range(2):
            with new.write() as db:
                assert carrying.take(db, carrying.offer(old).stated).notes == []
        assert ask(new, "incidents") == ask(world.store, "incidents")
        assert ask(new, "alerting")["receivers"][0]["to"] == f"json://{hook.address}"
        assert {each["name"]: each["muted"] for each in ask(new, "incidents")["incidents"]} == {
            "source": False,
            "shop.load": True,
        }


def test_a_purge_erases_its_incidents(world, hook):
    world.load(run("j", 0, [], ["erased"])).apply(
        f"datasets: {{erased: {{fresh_within: 1h}}}}\nalerts: [{{to: '{hook.url}', datasets: [erased]}}]"
    )
    assert world.go_to(0, 2).round()["sent"] == 1
    change(world.store, "purge", name="erased")
    assert "erased" not in everything_in(world.store)
    assert world.round() == {"open": 0, "receivers": 0, "sent": 0, "failures": []}


@pytest.mark.parametrize(
    "url",
    [
        f"slack://{TOKEN}/B123/C456",
        f"slack://$TEAM/$BOT/{TOKEN}",
        f"https://hooks.example.com/services/{TOKEN}",
        "mmost://chat.example.com/T0ken",
        "json://user:T0ken@127.0.0.1/hook",
        "mailto://user:T0ken/x@$HOST",
        "mailtos://example.com?user=ann&pass=T0ken",
        "jsons://example.com/hook?+Authorization=Bearer%20T0ken",
        f"jsons://example.com/hooks/{TOKEN}",
        "T0ken",
    ],
)
def test_a_secret_in_the_file_is_refused_and_not_repeated(world, url):
    for text in (f"alerts:\n- to: {url}", f"alerts:\n- {url}: x" if "://" in url else f"alerts: {url}"):
        with pytest.raises(ContrailError, match=r"line [12]") as refusal:
            world.apply(text)
        assert "t0ken" not in str(refusal.value).lower()
    assert "T0ken" not in everything_in(world.store)


@pytest.mark.parametrize(
    "url",
    [
        "$WHOLE_URL",
        "slack://${SLACK_TOKEN}/#data-alerts",
        "mailtos://ann:$PASSWORD@example.com?to=data@example.com",
        "jsons://en1x9q7z3k5m.example.com/api/v1beta1/k8s/team42?channel=dataAlerts",
        "mailto://127.0.0.1:25/data@example.com?from=contrail@example.com",
        "jsons://hooks.example.com/contrail/notifications?+Authorization=Bearer%20$TOKEN",
    ],
)
def test_a_url_without_a_secret_is_taken(world, url):
    assert world.apply(f"alerts:\n- to: {url}")["receivers"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alerts: [{owners: [a]}]", "line 1: this entry needs a `to`"),
        ("alerts: [{to: $X, datasets: [nowhere]}]", "no dataset has a name"),
        ("alerts: [{to: 'json://'}]", "Apprise cannot use this URL"),
        ("datasets: {'s3://b/k': {fresh_within: 26}}", "'26' is not a length of time"),
        ("datasets: {'s3://b/k': {fresh_within: 0h}}", "not between a second and ten years"),
    ],
)
def test_mistakes_in_the_file_are_named(world, text, message):
    with pytest.raises(ContrailError, match=message):
        world.apply(text)


def test_a_variable_is_read_only_to_send(world, hook, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    caplog.set_level(logging.DEBUG, "urllib3")
    failing(world, f"{hook.url}/$HOOK_TOKEN")
    assert "HOOK_TOKEN is not set" in next(doctor_alerts(world.store.url)).message
    assert "HOOK_TOKEN is not set" in world.round()["failures"][0]["error"]
    monkeypatch.setenv("HOOK_TOKEN", TOKEN)
    hook.status = 404
    said = [world.round(), ask(world.store, "alerting"), *doctor_alerts(world.store.url), everything_in(world.store)]
    assert "HTTP 404" in repr(said)
    assert TOKEN not in repr(said) + caplog.text
    hook.status = 200
    world.round()
    assert [each["path"] for each in hook.messages] == [f"/hook/{TOKEN}"]
    assert [each.status for each in doctor_alerts(world.store.url)] == ["ok"]
    assert [each.status for each in doctor_alerts(world.go_to(4, 3).store.url)] == ["ok", "problem"]


@pytest.mark.parametrize("rest", ["t0ken@host/", "host/hook/x7Kp2mQ9t0ken", "host/?id=x7Kp2-mQ9a4t0ken_b"])
def test_a_short_token_in_a_webhook_is_refused(world, rest):
    with pytest.raises(ContrailError, match="must not keep") as refusal:
        world.apply(f"alerts: ['json://{rest}']")
    assert "t0ken" not in str(refusal.value) + everything_in(world.store)


def test_apply_warns_of_a_possible_secret_and_of_an_unknown_owner(world):
    def warnings(entry):
        return world.healthy().apply(f"{BOARD}alerts: [{entry}]")["warnings"]

    assert warnings("{to: 'json://host/api/v2/alerts', owners: [Finance]}") == []
    (secret,) = warnings("{to: 'json://host/hook/s3cr3t'}")
    assert "write a $VARIABLE" in secret
    assert "s3cr3t" not in secret
    (owner,) = warnings("{to: $HOOK, owners: [finanse]}")
    assert "nothing has the owner 'finanse'" in owner


def test_only_the_scheme_and_host_of_a_receiver_are_shown(world, hook, caplog):
    caplog.set_level(logging.DEBUG)
    world.healthy().apply(f"{BOARD}alerts: [{{to: '{hook.url}/sesame?word=sesame', owners: finance}}]")
    world.load(world.shop(4, fails=True))
    hook.status = 500
    assert world.round()["failures"] == [
        {"to": f"json://{hook.address} (for 'finance')", "error": "it answered HTTP 500"}
    ]
    tokens = {scope: Tokens(world.store).create_token(scope, scope)["token"] for scope in ("read", "admin")}
    with app_client(world.store.url, require_tokens=True) as client:

        def get(path, scope="read"):
            return client.get(path, headers={"Authorization": f"Bearer {tokens[scope]}"}).raise_for_status().text

        paths = ["/metrics", *(f"{API}/{each}" for each in ("ask/alerting", "ask/incidents", "events", "stated"))]
        said = [*map(get, paths), *doctor_alerts(world.store.url), caplog.text]
        assert "sesame" not in repr(said)
        assert "the receivers of alerts" in get(f"{API}/stated")
        assert "/sesame?word=sesame" in get(f"{API}/stated", "admin")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("mailtos://ann:$PASSWORD@example.com?to=data@example.com", "mailtos://example.com"),
        ("mailto://127.0.0.1:25/data@example.com", "mailto://127.0.0.1:25"),
        ("json://[::1]:80#sesame", "json://[::1]:80"),
        ("json://${HOST}/sesame", "json://${HOST}"),
        ("pagerduty://$KEY@sesame", "pagerduty://"),
        ("${HOOK}sesame", "${HOOK}"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert receiver_urls.shown(url) == shown


def test_a_secret_in_the_error_of_another_producer_is_not_passed_on(world, hook):
    error = {"errorMessage": {"message": "no way to postgres://bob:sesame@db/x with password=sesame"}}
    world.load([event("FAIL", "spark", world.at(0).isoformat(), "s", run_facets=error)]).apply(f"alerts: [{hook.url}]")
    world.round()
    assert "db/x with password=***" in hook.messages[0]["message"]
    assert "sesame" not in repr([hook.messages, world.incidents()])


def test_what_outlasts_a_cause_is_still_told_by_that_cause(world, hook):
    failing(world, hook.url, "datasets: {mart.revenue: {fresh_within: 25h}}").go_to(4, 4)
    hook.status = 500
    world.round()
    assert [each["name"] for each in world.incidents()[0]["datasets"]] == ["raw.orders", "mart.revenue"]
    hook.status = 200
    world.load(DagRun("shop", world.at(4, 5), {}).task("load", ["source"], ["raw.orders"]).end()).round()
    assert hook.titles() == ["mart.revenue is stale (left over from: shop.load failed)"]


NAME = "@channel <!here> <@U1> <at>all</at> [a](http://evil) <b>x</b>\r\nBcc: x@evil.example @everyone R&D"


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?blocks=yes",
        f"discord://{'1' * 20}/{'t' * 64}",
        "workflows://teams.example.com:443/abc123/sig123",
        "mmost://chat.example.com/token",
        "json://example.com/hook",
        "pagerduty://key@integration",
    ],
)
def test_names_stay_text_in_every_service(world, hook, monkeypatch, url):
    request = requests.Session.request

    def to_loopback(session, method, url, **options):
        return request(session, method, f"http://{hook.address}/", **options)

    monkeypatch.setattr(requests.Session, "request", to_loopback)
    monkeypatch.setenv("RECEIVER", url)
    world.load(run(NAME, 0, [], [NAME], end="FAIL")).apply("alerts: [$RECEIVER]")
    assert world.round()["sent"] == 1
    sent = str(hook.messages)
    assert "channel" in sent
    assert [each for each in ("@channel", "@everyone", "<!", "<@", "<at>", "<b>", "](", "\\nBcc") if each in sent] == []
    if url.startswith("pagerduty"):
        world.load(run(NAME, 1, [], [NAME])).round()
        assert [each["event_action"] for each in hook.messages] == ["trigger", "resolve"]
        assert len({each["dedup_key"] for each in hook.messages}) == 1


def test_names_stay_text_in_mail(world, mail):
    world.load(run(NAME, 0, end="FAIL")).apply(f"alerts: ['{mail.url}&format=html']")
    world.round()
    (message,) = mail.messages
    assert message["Bcc"] is None
    assert message["Subject"].replace("\u200b", "").startswith("@channel \u2039!here\u203a")
    page = message.get_body(["html"]).get_content()
    assert "R&amp;D" in page
    assert "<b>" not in page


def test_a_server_makes_a_round_when_asked_and_counts_open_incidents(world, hook):
    failing(world, hook.url)
    with app_client(world.store.url, require_tokens=True) as client:
        assert client.post(f"{API}/alerts/send").status_code == 401
    with app_client(world.store.url) as client:
        assert client.post(f"{API}/alerts/send").json()["sent"] == 1
        assert "\ncontrail_open_incidents 1.0\n" in client.get("/metrics").text


def test_a_mute_that_would_do_nothing_is_refused(world, hook):
    with pytest.raises(ContrailError, match="the cause of no open incident"):
        change(failing(world, hook.url).store, "mute", name="mart.revenue")
