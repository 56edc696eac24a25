import psycopg
import psycopg2
import pytest

from tests.support.postgres_world import WORLD
from tests.support.recording import record


@pytest.fixture
def url(postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute(WORLD)
    return postgres_url


@pytest.fixture
def recorded(url):
    return lambda: record(url.rpartition("/")[2])


@pytest.fixture(params=[psycopg2, psycopg], ids=["psycopg2", "psycopg3"])
def driver(request):
    return request.param
