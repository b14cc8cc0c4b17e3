"""Runs the engines that a sweep names. They are compared within each corpus, never across two."""

from collections.abc import Callable, Sequence

from cuelab.sim.arms.setup import load_corpus, load_engine
from cuelab.sim.config.job import Job, key_of
from cuelab.sim.config.targets import Builder
from cuelab.sim.engines.measure import measure
from cuelab.sim.engines.query import Query, read_queries
from cuelab.sim.engines.summary import EngineRow, summarise
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.corpus.entries import Corpus


def benchmark(
    jobs: Sequence[Job], queries_path: str | None, built_queries: Callable[[Corpus, int], list[Query]]
) -> list[EngineRow]:
    builder, by_corpus = Builder(), dict[Corpus, list[Job]]()
    for job in jobs:
        by_corpus.setdefault(load_corpus(job.config, builder), []).append(job)
    if len({job.config.tasks.seed for job in jobs}) > 1:
        raise InputError("tasks.seed: it chooses the queries, which all engines must share. Give one value.")

    # Everything is loaded first, so that a missing model shows before an hour of indexing.
    plans = []
    for corpus, own in by_corpus.items():
        if not corpus.entries:
            raise InputError("corpus: an engine needs a corpus.")
        seed = own[0].config.tasks.seed
        queries = built_queries(corpus, seed) if queries_path is None else read_queries(queries_path, corpus)
        labels: dict[int, str] = {}
        engines = {}
        for job in own:
            # A key that an engine does not take, as BM25 takes no model, makes no second engine.
            engine = load_engine(job.config, builder)
            engines[labels.setdefault(id(engine), _label("engine", job, own))] = engine
        plans.append((_label("corpus", own[0], jobs), corpus, queries, engines))

    rows = []
    for label, corpus, queries, engines in plans:
        measured = {name: measure(engine, corpus, queries) for name, engine in engines.items()}
        rows += summarise(label, queries, measured)
    return rows


def _label(group: str, job: Job, jobs: Sequence[Job]) -> str:
    """The group's option, and those of its keys that the sweep varies."""
    varied = (each for each in job.overrides if any(each not in other.overrides for other in jobs))
    return " ".join([job.choices[group], *(each for each in varied if key_of(each).startswith(f"{group}."))])
