"""Late interaction against a chunked float32 NumPy scan of every card, side by side on one thread.

    python tests/benchmarks/search_speed.py oracle-cards.jsonl.gz

The first run encodes the cards into the usual cache. Memory is read from /proc, so it needs Linux.
Exits with 1 if scoring is under 5 times faster, finds under 99% of the top 10, or takes over half the memory.
"""

import argparse
import asyncio
import random
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from cuelab.toolsets import EpisodeContext
from cuelab.toolsets.common.hashing import hash_text
from cuelab.toolsets.magic.card_tools import SearchToolset
from cuelab.toolsets.magic.cards import sources
from cuelab.toolsets.magic.cards.card import indexed_text
from cuelab.toolsets.magic.cards.corpus import CardCorpus
from cuelab.toolsets.magic.cards.filters import Filters
from cuelab.toolsets.mcp.connection import connect
from cuelab.toolsets.search.encoder import Encoder
from cuelab.toolsets.search.late_interaction import LateInteractionEngine, MaxSimIndex
from cuelab.toolsets.search.vectors import stored_vectors

CHUNK_CARDS = 256
# Written by a model. Loose wording is the hard case for a shortlist, since many cards score alike.
NEEDS = (
    "kill an attacking creature; make my whole team bigger; cheap mana rock; wipe all artifacts; "
    "steal a creature for a turn; take an extra turn; reward for casting instants; hate on graveyards; "
    "protect my commander; lands that tap for any color; drain each opponent; tutor for an equipment; "
    "double my tokens; fog effect; wheel; blink a creature; tax the opponent's spells; elf lord; "
    "big trampling finisher; copy a spell; punish players for drawing; discard outlet; cost reducer; "
    "unblockable one drop; treasure maker; landfall payoff; pillow fort; aristocrats payoff; "
    "cantrip; recur enchantments; untap my lands; play cards off the top of my library; "
    "creature that fights; no maximum hand size; win the game; poison; goad; flying blocker; "
    "edict; removal that scales with mana"
)


class Scan:
    """The method to beat: every vector in memory as float32, multiplied with the query chunk by chunk."""

    def __init__(self, folder):
        self.vectors, self.offsets = np.load(folder / "vectors.npy"), np.load(folder / "offsets.npy")

    def search(self, query, mask, limit):
        scores = []
        for start in range(0, len(mask), CHUNK_CARDS):
            edges = self.offsets[start : start + CHUNK_CARDS + 1]
            similarities = query @ self.vectors[edges[0] : edges[-1]].T
            scores.append(np.maximum.reduceat(similarities, edges[:-1] - edges[0], axis=1).sum(axis=0))
        scores = np.where(mask, np.concatenate(scores), -np.inf)
        best = np.argpartition(-scores, limit)[:limit]
        return best[np.argsort(-scores[best])].tolist()


def query_sets(corpus):
    cards = random.Random(0).sample([card for card in corpus.cards if card.text], 120)
    return {
        "needs": NEEDS.split("; "),
        "rules wording": [" ".join(card.text.split("\n")[-1].split()[:8]) for card in cards[:40]],
        "whole cards": [f"{card.text.replace(card.name, 'this')}\n{card.type_line}" for card in cards[40:80]],
        "names": [card.name for card in cards[80:]],
    }


def compare(methods, queries, mask):
    """Each method's mean CPU milliseconds a query, taking turns, and the share of the top 10 in common."""
    seconds, shared = np.zeros(2), 0
    for query in queries:
        found = []
        for number, method in enumerate(methods):
            started = time.process_time()
            found.append(set(method.search(query, mask, 10)))
            seconds[number] += time.process_time() - started
        shared += len(found[0] & found[1])
    return *(1000 * seconds / len(queries)), shared / (10 * len(queries))


def memory(method, folder, queries, mask):
    """How many MB the peak of a fresh process grows by, from opening the index to the last query."""

    def status(key):
        return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6

    with threadpool_limits(1):
        before, index = status("VmRSS"), method(folder)
        for query in queries:
            index.search(query, mask, 10)
    return status("VmHWM") - before


async def whole_calls(toolset, queries):
    async def call(query):
        async with connect(toolset, EpisodeContext("seed")) as connection:
            return await connection.call("search_cards", {"queries": [query]})

    async def timed(batch):
        started = time.process_time()
        await asyncio.gather(*map(call, batch))
        return 1000 * (time.process_time() - started) / len(batch)

    rounds = [
        (await timed(batch[:1]), await timed(batch[1:]), await timed(batch[:1]))
        for batch in (queries[start : start + 17] for start in range(0, 85, 17))
    ]
    alone, together, cached = np.median(rounds, axis=0)
    print(f"search_cards, encoder included: {alone:.0f} ms alone, {together:.0f} ms each for 16 at once,")
    print(f"{cached:.0f} ms with a cached query")


def encoded_part(corpus, folder):
    keys = set()
    for path in folder.glob("*.npz"):
        with np.load(path) as shard:
            keys.update(shard["keys"].tolist())
    return CardCorpus([card for card in corpus.cards if hash_text(indexed_text(card)) in keys])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cards", help="a file of Scryfall's cards")
    parser.add_argument("--model", default="colbert-ir/colbertv2.0")
    parser.add_argument("--encoded-only", action="store_true", help="leave out cards not encoded yet")
    options = parser.parse_args()

    corpus, encoder = sources.from_files(options.cards, None, None), Encoder(options.model, None)
    if options.encoded_only:
        corpus = encoded_part(corpus, encoder.folder)
    engine = LateInteractionEngine(corpus, options.model, None)
    toolset = SearchToolset(corpus, engine, 15, "none", set())
    toolset.prepare()
    texts = query_sets(corpus)
    sets = {name: encoder.queries(queries) for name, queries in texts.items()}
    queries, everything = [query for each in sets.values() for query in each], Filters(corpus).mask()

    import torch

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        matrices = stored_vectors(encoder.folder, list(map(indexed_text, corpus.cards)), encoder.documents)
        np.save(Path(name, "vectors.npy"), np.concatenate(matrices, dtype=np.float32))
        np.save(Path(name, "offsets.npy"), np.cumsum([0, *map(len, matrices)]))
        methods = scan, _ = Scan(Path(name)), engine.index
        print(f"{len(corpus.cards):,} cards, {len(scan.vectors):,} vectors; CPU time on one thread")

        rows = {label: compare(methods, each, everything) for label, each in sets.items()}
        rows["all, unfiltered"] = slow, fast, found = np.mean(list(rows.values()), axis=0)
        rows["needs, within WU"] = compare(methods, sets["needs"], Filters(corpus).mask("WU"))
        print(f"{'queries':18} {'scan ms':>8} {'index ms':>9} {'ratio':>6} {'top 10':>7}")
        for label, row in rows.items():
            print(f"{label:18} {row[0]:8.1f} {row[1]:9.1f} {row[0] / row[1]:6.1f} {row[2]:7.1%}")

        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            large = pool.submit(memory, Scan, Path(name), queries[:3], everything).result()
            small = pool.submit(memory, MaxSimIndex, engine.index_folder, queries, everything).result()
        on_disk = sum(path.stat().st_size for path in engine.index_folder.iterdir()) / 1e6
        print(
            f"memory: scan {large:.0f} MB, index {small:.0f} MB ({small / large:.1%}), {on_disk:.0f} MB on disk"
        )
        asyncio.run(whole_calls(toolset, [*texts["needs"], *texts["names"], *texts["whole cards"]]))
    return 0 if slow / fast >= 5 and found >= 0.99 and small <= large / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
