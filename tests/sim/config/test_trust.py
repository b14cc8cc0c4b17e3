import pytest

from cuelab.sim.config.schema import Target
from cuelab.sim.config.trust import UntrustedError, check_trust


@pytest.fixture(autouse=True)
def new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("CUELAB_CACHE", str(tmp_path))


def trusted(target):
    try:
        check_trust("toolset", Target(f"cuelab.{target}"))
    except UntrustedError:
        return False
    return True


def test_the_packaged_classes_need_no_trust_and_their_helpers_do():
    ours = ["document_tools.DocumentGrep", "corpus.documents.Documents", "corpus.sources.fetched"]
    assert all(trusted(f"toolsets.{name}") for name in [*ours, "search.bm25.BM25Engine"])
    others = ["corpus.fetch.fetch", "stdio_transport.Child", "corpus.sources.Path", "corpus.sources._load"]
    assert not any(trusted(f"toolsets.{name}") for name in others)
