import pytest

from contrail.support import settings
from contrail.support.errors import ContrailError


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    return tmp_path / "airflow.cfg"


def test_the_environment_wins_over_a_file_as_windows_saves_it(config, monkeypatch):
    config.write_bytes(b"\xef\xbb\xbf[contrail]\r\n\r\nURL = http://a \r\ntoken = t%%1\r\ndisabled = Yes\r\n")
    assert (settings.setting("url"), settings.setting("token"), settings.switch("disabled")) == (
        "http://a",
        "t%1",
        True,
    )
    monkeypatch.setenv("AIRFLOW__CONTRAIL__URL", "http://b")
    assert settings.setting("url") == "http://b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[contrail]\ndisabled = maybe", "must be true or false"),
        ("password = SECRET", "not a valid configuration file"),
    ],
)
def test_mistakes_are_named(config, text, message):
    config.write_text(text)
    with pytest.raises(ContrailError, match=message) as raised:
        settings.switch("disabled")
    assert "SECRET" not in str(raised.value)
