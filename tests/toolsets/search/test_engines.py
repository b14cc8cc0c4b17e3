import math
import os

import numpy as np
import pytest

from cuelab.toolsets import InputError
from cuelab.toolsets.magic.cards import sources
from cuelab.toolsets.magic.cards.card import indexed_text
from cuelab.toolsets.magic.cards.corpus import CardCorpus
from cuelab.toolsets.magic.cards.scryfall import parse_card
from cuelab.toolsets.search import bm25, vectors
from cuelab.toolsets.search.bm25 import BM25Engine
from cuelab.toolsets.search.dense import DenseEngine
from cuelab.toolsets.search.engine import fused, top
from cuelab.toolsets.search.hybrid import HybridEngine
from cuelab.toolsets.search.late_interaction import LateInteractionEngine

ENGINES = {
    "bm25": BM25Engine,
    "late": lambda corpus: LateInteractionEngine(corpus, "late", None),
    "dense": lambda corpus: DenseEngine(corpus, "dense", None),
    "hybrid late": lambda corpus: HybridEngine(corpus, "late", None),
    "hybrid dense": lambda corpus: HybridEngine(corpus, "dense", None),
}
ALL = np.ones(7, dtype=bool)


def test_ties_fall_in_corpus_order():
    assert top(np.array([1.0, 2.0, 1.0, 1.0]), np.array([9, 8, 3, 5]), 3) == [8, 3, 5]


def test_fusion_has_a_k_of_60():
    # Rank 61 twice scores 2/121, just above a single first place at 1/61. Rank 63 twice falls just below.
    first, second = list(range(100, 200)), list(range(200, 300))
    first[60] = second[60] = 1
    first[62] = second[62] = 2
    assert fused([first, second])[:4] == [1, 100, 200, 2]


@pytest.mark.parametrize("kind", ENGINES)
def test_an_engine_ranks_each_query_within_the_mask(scripted, corpus, kind):
    engine = ENGINES[kind](corpus)
    assert not scripted.documents
    engine.prepare()
    queries = ["counter target spell", "deals damage to each creature"]
    assert engine.rank(queries, ALL, 1) == [[6], [4]]
    assert engine.rank(queries[1:], np.arange(7) != 4, 1) == [[1]]
    assert engine.rank(queries[1:], np.arange(7) == 1, 10) == [[1]]
    assert engine.rank(queries, ~ALL, 10) == [[], []]


def test_fingerprints_tell_engines_and_revisions_apart(scripted, corpus):
    engines = [*(make(corpus) for make in ENGINES.values()), DenseEngine(corpus, "dense", "2")]
    assert len({engine.fingerprint for engine in engines}) == 6


@pytest.mark.parametrize("model", ["late", "dense"])
def test_hybrid_fuses_its_two_engines(scripted, model):
    corpus = sources.generated(60, 0)
    mask, queries = np.arange(65) % 3 > 0, ["destroy target creature"]
    parts = [ENGINES[kind](corpus).rank(queries, mask, 100)[0] for kind in (model, "bm25")]

    def score(card):
        return sum(1 / (61 + part.index(card)) for part in parts if card in part)

    (ranking,) = HybridEngine(corpus, model, None).rank(queries, mask, 10)
    assert list(map(score, ranking)) == pytest.approx(sorted(map(score, range(65)), reverse=True)[:10])


def test_a_model_of_the_other_kind_is_refused(scripted, corpus):
    with pytest.raises(InputError, match=r"dense is not a late-interaction model\. Use engine=dense"):
        LateInteractionEngine(corpus, "dense", None)
    with pytest.raises(InputError, match=r"late is a late-interaction model\. Use engine=colbert"):
        DenseEngine(corpus, "late", None)


def test_bm25_stems_words_and_keeps_the_notation_of_rules(corpus):
    queries = ["drawing", "+1/+1", "{T}", "-1/-1", "?!", "unheard"]
    rankings = BM25Engine(corpus).rank(queries, ALL, 10)
    assert list(map(sorted, rankings)) == [[0, 2, 3, 5], [5], [2], [], [], []]


def test_bm25_follows_its_formula():
    texts = [
        "owl owl owl elk elk elk elk elk",
        "owl",
        "elk fox",
        "owl fox elk elk",
        "elk",
        "fox fox yak yak yak",
    ]
    corpus = CardCorpus([parse_card({"name": text}) for text in texts])
    words = [text.split() for text in texts]

    def score(card):
        total, length = 0, len(words[card]) / np.mean(list(map(len, words)))
        for term in ("owl", "elk"):
            holders, count = sum(term in each for each in words), words[card].count(term)
            total += math.log(7 / (holders + 0.5)) * count / (count + 1.5 * (0.25 + 0.75 * length))
        return total

    assert BM25Engine(corpus).rank(["owl elk"], ALL[:6], 6) == [sorted(range(5), key=score, reverse=True)]


def test_a_large_bm25_index_is_built_once_for_each_corpus(corpus, monkeypatch):
    expected = BM25Engine(corpus).rank(["draw a card"], ALL, 5)
    monkeypatch.setattr(bm25, "_CACHED_FROM_ENTRIES", 1)
    BM25Engine(corpus).prepare()
    assert BM25Engine(CardCorpus(corpus.cards[::-1])).rank(["spell"], ALL, 5) == [[0]]
    monkeypatch.setattr(CardCorpus, "indexed_texts", None)
    assert BM25Engine(corpus).rank(["draw a card"], ALL, 5) == expected


@pytest.mark.parametrize("kind", ["late", "dense"])
def test_only_changed_cards_are_encoded_again(scripted, corpus, kind):
    ENGINES[kind](corpus).prepare()
    scripted.documents.clear()
    changed = parse_card({"name": "Zephyr Owl", "oracle_text": "Gain seven life."})
    updated = ENGINES[kind](CardCorpus([*corpus.cards[1:], changed]))
    assert updated.rank(["gain seven life", "counter target spell"], ALL, 1) == [[6], [5]]
    assert scripted.documents == [[indexed_text(changed)]]


def test_indexing_resumes_after_an_interrupt(scripted, corpus, monkeypatch, capsys):
    def interrupt():
        if len(scripted.documents) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(vectors, "SHARD_TEXTS", 2)
    scripted.before_batch = interrupt
    with pytest.raises(KeyboardInterrupt):
        ENGINES["late"](corpus).prepare()
    scripted.before_batch = lambda: None
    assert ENGINES["late"](corpus).rank(["counter target spell"], ALL, 1) == [[6]]
    assert sorted(text for batch in scripted.documents for text in batch) == sorted(
        map(indexed_text, corpus.cards)
    )
    assert "7 of 7, 3 newly encoded" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["late", "dense"])
def test_a_damaged_index_is_built_again_without_encoding(scripted, corpus, cache, kind):
    ENGINES[kind](corpus).prepare()
    for path in list(cache.glob("vectors/*/indexes/*/*")):
        for size in (path.stat().st_size - 2, 0):
            os.truncate(path, size)
            assert ENGINES[kind](corpus).rank(["counter target spell"], ALL, 1) == [[6]]
    assert len(scripted.documents) == 1


def test_a_damaged_shard_is_encoded_again(scripted, corpus, cache):
    ENGINES["late"](corpus).prepare()
    os.truncate(next(cache.glob("vectors/*/*.npz")), 1000)
    assert ENGINES["late"](CardCorpus(corpus.cards[::-1])).rank(["counter target spell"], ALL, 1) == [[0]]
    assert list(map(len, scripted.documents)) == [7, 7]


def test_an_index_that_has_long_been_unused_makes_way(scripted, corpus, cache):
    def indexes_after(count):
        ENGINES["dense"](CardCorpus(corpus.cards[:count])).prepare()
        return set(cache.glob("vectors/*/indexes/*/vectors.npy"))

    (used,) = indexes_after(2)
    (unused,) = indexes_after(3) - {used}
    for path in (used, unused):
        os.utime(path.parent, (0, 0))
    indexes_after(2)
    assert indexes_after(4) & {used, unused} == {used}
