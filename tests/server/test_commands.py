"""Slips in the commands that go with a server."""

import functools

import httpx
import pytest

from contrail.store import Store
from tests.support.events import load, run
from tests.support.server import contrail_command


@pytest.fixture
def url(tmp_path):
    with Store(url := f"sqlite:///{tmp_path}/store.db") as store:
        load(store, run("load", 0))
    return url


def test_an_export_keeps_the_permissions_and_the_link_of_the_file_that_it_replaces(url, tmp_path):
    private, link = tmp_path / "private.jsonl", tmp_path / "link.jsonl"
    private.touch(0o600)
    link.symlink_to(private)
    assert contrail_command(url, "export", str(link))[0] == 0
    assert (private.stat().st_mode & 0o777, private.read_text().count("\n"), link.is_symlink()) == (0o600, 2, True)


def test_an_export_has_one_target(url, tmp_path):
    assert "not both" in contrail_command(url, "export", str(tmp_path / "a"), "-o", str(tmp_path / "b"))[1]


@pytest.mark.parametrize("arguments", [("list",), ("revoke", "ana")])
def test_tokens_are_not_looked_for_in_a_store_that_is_not_there(tmp_path, arguments):
    assert "there is no store" in contrail_command(f"sqlite:///{tmp_path}/typo.db", "token", *arguments)[1]
    assert list(tmp_path.iterdir()) == []


def test_an_address_without_its_scheme_is_named_as_the_cause():
    assert "http(s)://" in contrail_command("localhost:5000", "export")[1]


@pytest.fixture
def _redirecting(monkeypatch):
    def answer(request):
        return httpx.Response(308, headers={"Location": str(request.url.copy_with(scheme="https"))})

    monkeypatch.setattr(httpx, "Client", functools.partial(httpx.Client, transport=httpx.MockTransport(answer)))


@pytest.mark.usefixtures("_redirecting")
def test_a_redirect_is_named_and_not_followed():
    assert "redirects to https://localhost/lineage:" in contrail_command("http://localhost/lineage", "export")[1]


@pytest.mark.usefixtures("_redirecting")
@pytest.mark.parametrize("name", ["", "..", "a/b"])
def test_a_name_that_no_token_has_is_not_sent_to_the_server(name):
    assert "a token's name is" in contrail_command("http://localhost", "token", "revoke", name)[1]
