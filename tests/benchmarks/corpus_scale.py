"""Time and memory of generating, importing, grep and BM25, on two sizes of generated corpus.

    python tests/benchmarks/corpus_scale.py [35000 350000]

Each size runs in fresh processes with an empty cache. Memory is read from /proc, so it needs Linux.
Exits with 1 if a figure grows more than 1.5 times as fast as the corpus, which leaves room for noise.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from cuelab.toolsets.magic.card_tools import GrepToolset
from cuelab.toolsets.magic.cards import generator, sources
from cuelab.toolsets.search.bm25 import BM25Engine

PATTERNS = ("destroy target.*creature", r"^\{1\}\{R\}$", "draws? (a|two|three) cards?", "e", "no such text")
QUERIES = ("destroy target creature", "draw a card", "add one mana of any color", "goblin", "counter spell")


class Figures(dict):
    def time(self, label, work):
        started = time.process_time()
        result = work()
        self[f"{label}, s"] = time.process_time() - started
        return result

    def time_each(self, label, work, inputs):
        started = time.process_time()
        for each in inputs * 10:
            work(each)
        self[f"{label}, ms"] = 100 * (time.process_time() - started) / len(inputs)

    def peak(self, label):
        kibibytes = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
        self[f"{label}, MB"] = int(kibibytes) * 1024 / 1e6


def cold(size, _):
    figures = Figures()
    corpus = figures.time("generate", lambda: sources.generated(size, 0))
    grep, engine, mask = GrepToolset(corpus, 15), BM25Engine(corpus), np.ones(len(corpus.cards), bool)
    figures.time("prepare grep", grep.prepare)
    figures.time("index BM25", engine.prepare)
    figures["all three, cold, s"] = sum(figures.values())
    figures.peak("all three, peak")
    figures.time_each("one grep", grep.grep, PATTERNS)
    figures.time_each("one BM25 query", lambda query: engine.rank([query], mask, 15), QUERIES)
    return figures


def warm(size, _):
    figures = Figures()
    corpus = figures.time("load a cached corpus", lambda: sources.generated(size, 0))
    figures.time("load a cached BM25 index", BM25Engine(corpus).prepare)
    figures.peak("both, peak")
    return figures


def imported(_, path):
    figures = Figures()
    figures.time("import JSON Lines", lambda: sources.from_files(str(path), None, None))
    figures.peak("import, peak")
    return figures


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CUELAB_CACHE"], path = folder, Path(folder, "cards.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record, _ in generator.generate(size, 0))
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            parts = [pool.submit(stage, size, path).result() for stage in (cold, warm, imported)]
    return {label: value for part in parts for label, value in part.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[35_000, 350_000])
    sizes = sorted(parser.parse_args().sizes)
    columns = [measure(size) for size in sizes]
    growth = {label: columns[-1][label] / columns[0][label] for label in columns[0]}
    print(f"{'CPU time and memory':28}", *(f"{size:9,}" for size in sizes), "   growth")
    for label, ratio in growth.items():
        print(f"{label:28}", *(f"{column[label]:9.2f}" for column in columns), f"{ratio:9.1f}")
    return 0 if max(growth.values()) <= 1.5 * sizes[-1] / sizes[0] else 1


if __name__ == "__main__":
    sys.exit(main())
