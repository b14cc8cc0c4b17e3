import pytest
from hypothesis import settings

from support.cli import SHARED, Cli
from support.provider import Provider

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def session_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def own_cache(session_cache, monkeypatch):
    monkeypatch.setenv("CUELAB_CACHE", str(session_cache))


@pytest.fixture
def cli(tmp_path, session_cache):
    made = Cli(tmp_path, session_cache)
    yield made
    for process in made.started:
        process.kill()


@pytest.fixture
def provider():
    with Provider() as running:
        yield running
    assert running.rejections == []


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED
