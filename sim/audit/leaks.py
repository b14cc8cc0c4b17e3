"""No answer, popularity or price reached the model, outside the declared exceptions."""

import re
from collections.abc import Iterator

from cuelab.sim.audit.findings import ArmRecord, EpisodeRecord, Finding
from cuelab.sim.records.requests import RequestParts
from cuelab.sim.records.rows import Call
from cuelab.sim.scoring.stored import stored_corpus

_FIELD = re.compile(
    r"""edhrec[ _]?rank\W{1,4}\d|penny_rank|["'](prices|usd|usd_foil|eur|tix)["']\s*:""", re.IGNORECASE
)
_ROLES = re.compile(r"; roles ([^\]]+)\]$", re.MULTILINE)
_ORDERED_BY_DESIGN = 12
"""So many cards fall into order of popularity by chance once in 479 million times."""
_TELLING_LENGTH = 8


def exceptions(arm: ArmRecord) -> Iterator[Finding]:
    toolset = arm.behaviour["toolset"]
    if toolset.get("sees_answers"):
        yield Finding("leaks", f"{arm.row.label} is given the answer lists, as it declares", severity="note")
    if toolset.get("show_roles") == "all":
        yield Finding(
            "leaks",
            f"{arm.row.label} shows the tags behind the answer lists, as it declares",
            severity="note",
        )


def check_request(record: EpisodeRecord, call: Call, parts: RequestParts) -> Iterator[Finding]:
    ours = "\n".join([parts.system, parts.request, *(tool["description"] for tool in parts.tools.values())])
    if record.task.row.corpus and (field := _FIELD.search(f"{ours}\n{parts.opening}")):
        yield record.finding("leaks", f"the request holds the field {field[0]}", call)
    task = record.task.task
    if record.ledger.episode.role != "agent" or record.arm.behaviour["toolset"].get("sees_answers"):
        return
    values = [value for way in ("exact", "contains") for value in task.expected.get(way, ())]
    # A short answer, or one of a single word, turns up in any text.
    for answer in (*task.answers, *values):
        if (
            len(answer) >= _TELLING_LENGTH
            and " " in answer
            and answer in ours
            and answer not in str(task.seen.values()) + task.prompt
        ):
            yield record.finding("leaks", f"the request names the answer {answer}", call)
            return


def check_results(record: EpisodeRecord) -> Iterator[Finding]:
    db, row = record.ledger.db, record.task.row
    results = [
        (call, db.texts.get(call.result))
        for call in record.ledger.calls
        if call.kind == "tool" and call.result
    ]
    if not (row.corpus and results):
        return
    corpus, hidden = stored_corpus(db, row), set(db.texts.get_json(row.scoring)["answer_tags"])
    for call, text in results:
        if field := _FIELD.search(text):
            yield record.finding("leaks", f"the result holds the field {field[0]}", call)
        shown = {role for line in _ROLES.findall(text) for role in line.split(", ")}
        if (tags := shown & hidden) and record.arm.behaviour["toolset"].get("show_roles") != "all":
            yield record.finding(
                "leaks", f"the result shows the tag {min(tags)}, which made an answer list", call
            )
        indexes = [corpus.by_id.get(entry.partition("\n")[0]) for entry in text.split("\n\n")]
        ranks = [rank for index in indexes if index is not None and (rank := corpus.cards[index].edhrec_rank)]
        if len(set(ranks)) >= _ORDERED_BY_DESIGN and ranks == sorted(ranks):
            yield record.finding("leaks", "the result lists its cards in order of popularity", call)
