"""The two-stage index against MaxSim as it is defined, on vectors that cluster as tokens do."""

import numpy as np
import pytest

from cuelab.toolsets.search.late_interaction import MaxSimIndex

CARDS = 900
WORDS = np.random.default_rng(0).standard_normal((400, 32))


def tokens(rng, count):
    rows = WORDS[rng.zipf(1.2, count) % len(WORDS)] + 0.4 * rng.standard_normal((count, 32))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def built(folder, matrices):
    MaxSimIndex.build(folder, matrices)
    return MaxSimIndex(folder)


def best(matrices, query, mask, limit):
    scores = {card: (query @ matrices[card].T).max(axis=1).sum() for card in np.flatnonzero(mask).tolist()}
    return sorted(scores, key=scores.get, reverse=True)[:limit]


@pytest.fixture(scope="module")
def matrices():
    rng = np.random.default_rng(1)
    return [tokens(rng, rng.integers(1, 40)).astype(np.float16) for _ in range(CARDS)]


@pytest.fixture(scope="module")
def index(matrices, tmp_path_factory):
    return built(tmp_path_factory.mktemp("index"), matrices)


@pytest.mark.parametrize("share", [1, 0.5, 0.05, 0])
@pytest.mark.parametrize(("length", "limit"), [(1, 1), (7, 10), (32, 10), (45, 100)])
def test_the_ranking_is_that_of_exact_maxsim(index, matrices, share, length, limit):
    rng = np.random.default_rng(length)
    query, mask = tokens(rng, length), rng.random(CARDS) < share
    assert index.search(query, mask, limit) == best(matrices, query, mask, limit)


def test_a_limit_beyond_the_corpus_returns_each_card_once(index):
    assert sorted(index.search(WORDS[:3].astype(np.float32), np.ones(CARDS, bool), 5000)) == list(
        range(CARDS)
    )


def test_every_card_can_be_found(index, matrices):
    for card in range(0, CARDS, 7):
        assert index.search(matrices[card].astype(np.float32), np.ones(CARDS, bool), 1) == [card]


def test_only_a_shortlist_is_read(index, matrices, monkeypatch):
    read, exact = [], index._exact
    monkeypatch.setattr(index, "_exact", lambda query, cards: read.extend(cards) or exact(query, cards))
    index.search(matrices[0].astype(np.float32), np.ones(CARDS, bool), 10)
    assert 10 < len(read) < CARDS / 2


@pytest.mark.parametrize("length", [0.01, 30])
def test_vectors_need_not_have_unit_length(tmp_path, matrices, length):
    scaled = [matrix * np.float16(length) for matrix in matrices[:400]]
    query, mask = tokens(np.random.default_rng(2), 12), np.ones(400, bool)
    assert built(tmp_path, scaled).search(query, mask, 10) == best(scaled, query, mask, 10)


def test_equal_cards_fall_in_corpus_order(tmp_path):
    matrix = np.eye(4, 32, dtype=np.float16)
    index = built(tmp_path, [matrix] * 600)
    assert index.search(matrix.astype(np.float32), np.arange(600) > 1, 3) == [2, 3, 4]
