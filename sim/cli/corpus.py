"""The commands that get a corpus ready."""

from typing import Annotated

import typer

from cuelab.sim.cli.options import ConfigDir, Multirun, Overrides

app = typer.Typer(help="Download or describe a corpus.", no_args_is_help=True)


@app.command()
def fetch(
    url: Annotated[str | None, typer.Option(help="A mirror of Scryfall's list of bulk files.")] = None,
) -> None:
    """Download Scryfall's cards, tags and rulings, for corpus=scryfall."""
    from cuelab.toolsets.common.terminal import say, warn
    from cuelab.toolsets.magic.cards import fetch, sources

    try:
        fetch.fetch(url or fetch.BULK_DATA_URL)
    except fetch.DownloadError as error:
        warn(f"cuelab: {error}")
        raise typer.Exit(1) from None
    say(f"Fetched {len(sources.fetched().cards):,} cards. Use them with corpus=scryfall.")


@app.command()
def info(overrides: Overrides = None, multirun: Multirun = False, config_dir: ConfigDir = None) -> None:
    """Describe a corpus."""
    from cuelab.agents.usage import CHARACTERS_PER_TOKEN
    from cuelab.sim.arms.setup import load_corpus
    from cuelab.sim.config.compose import Composer
    from cuelab.sim.config.targets import Builder
    from cuelab.toolsets.common.terminal import table

    rows = []
    for job in Composer(config_dir).jobs(overrides or [], multirun):
        corpus = load_corpus(job.config, Builder())
        tokens = sum(map(len, corpus.plain_texts)) // CHARACTERS_PER_TOKEN
        tags, rulings = getattr(corpus, "tags", {}), getattr(corpus, "rulings", {})
        counts = (len(corpus.entries), len(tags), sum(map(len, rulings.values())), tokens)
        rows.append([job.choices["corpus"], corpus.fingerprint[:12], *(f"{count:,}" for count in counts)])
    table(["corpus", "fingerprint", "entries", "tags", "rulings", "tokens (estimate)"], rows, left=2)


def index(overrides: Overrides = None, multirun: Multirun = False, config_dir: ConfigDir = None) -> None:
    """Build a search index ahead of a run."""
    from cuelab.sim.arms.setup import load_corpus, load_engine
    from cuelab.sim.config.compose import Composer
    from cuelab.sim.config.targets import Builder
    from cuelab.toolsets.common.terminal import say

    builder = Builder()
    for job in Composer(config_dir).jobs(overrides or [], multirun):
        load_engine(job.config, builder).prepare()
        say(
            f"Indexed {len(load_corpus(job.config, builder).entries):,} entries with {job.choices['engine']}."
        )
