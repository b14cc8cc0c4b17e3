"""One episode, as text."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from cuelab.sim.metrics import metric_order
from cuelab.sim.records import rows
from cuelab.sim.records.database import Database
from cuelab.sim.records.episode_rows import EpisodeRows
from cuelab.sim.records.requests import asked_calls, request_parts
from cuelab.sim.records.rows import Arm, Call, Score
from cuelab.sim.records.scores import current_scores
from cuelab.sim.report.facts import dollars
from cuelab.sim.scoring.results import declared_metrics
from cuelab.sim.scoring.state import State
from cuelab.toolsets.common import terminal

_EXCERPT = 2000


def transcript(log: EpisodeRows, full: bool) -> Iterator[str]:
    db, episode = log.db, log.episode

    def block(title: str, text: str) -> str:
        if not full and len(text) > _EXCERPT:
            gap = f"\n[… {len(text) - _EXCERPT:,} more characters; --full shows them …]\n"
            text = text[: _EXCERPT * 3 // 4] + gap + text[-_EXCERPT // 4 :]
        return f"\n{title}\n{textwrap.indent(text, '    ')}".rstrip()

    arm, task = (
        row and row.label for row in (db.get(Arm, id=episode.arm), db.get(rows.Task, id=episode.task))
    )
    yield f"Episode {episode.id} of study {episode.study}: {arm}, task {task}, repeat {episode.repeat}"
    ending = episode.stop_reason or episode.error or ("imported" if episode.scored else "unfinished")
    yield f"Status: {episode.status} ({ending})"
    opened = set[tuple[int, int]]()
    for call in log.calls:
        if call.request and (call.take, call.phase) not in opened:
            parts = request_parts(db.texts.get_request(call.request))
            if not opened:
                yield block("System", parts.system)
                if parts.tools:
                    yield block(
                        "Tools", "\n".join(f"{n}: {tool['description']}" for n, tool in parts.tools.items())
                    )
            yield block(
                "User" if call.take == 1 else f"User (take {call.take})",
                parts.opening if parts.request == parts.latest else parts.latest,
            )
            opened.add((call.take, call.phase))
        arguments = f" {db.texts.get(call.arguments)}" if call.arguments else ""
        asked = ", ".join(each.name for each in asked_calls(db.texts, call))
        yield block(
            f"#{call.seq} {call.kind} {call.name}{arguments} [{_facts(call)}]",
            "\n".join(
                filter(None, [call.result and db.texts.get(call.result), asked and f"(It calls {asked}.)"])
            ),
        )
    if picks := json.loads(episode.picks or "[]"):
        yield block("Picks", "; ".join(picks))
    state = State.from_json(db.texts.get(episode.state)) if episode.state else State()
    for change in state.changes:
        yield block(f"Workdir: {change.path} was {change.kind}", change.diff)
    if state.note:
        yield state.note
    for check in state.checks:
        yield block(f"Check: {check.command} [{check.fate}]", check.output)
    if misses := json.loads(episode.misses or "[]"):
        yield block("Failed", "\n".join(": ".join(filter(None, miss.values())) for miss in misses))
    scores = db.find(Score, episode=episode.id, retired_at="")
    if lines := [f"{s.metric} {s.value:g}" + (f" (by {s.grader})" if s.grader else "") for s in scores]:
        yield block("Scores", "\n".join(lines))


def print_task_episodes(db: Database, task: str, listed: Sequence[tuple[str, str, str, int, str]]) -> None:
    study, scores = listed[0][1], [current_scores(db, key) for key, *_ in listed]
    names = metric_order({name for own in scores for name in own}, declared_metrics(db, study))[:2]
    terminal.say(f"The episodes of {task} in the study {study}. cuelab show ID prints one.", "")
    lines = [
        [key[:10], arm, ending, repeat, *(f"{own[name].value:g}" if name in own else None for name in names)]
        for (key, _, arm, repeat, ending), own in zip(listed, scores, strict=True)
    ]
    terminal.table(["id", "arm", "ending", "repeat", *names], lines, left=3)


def _facts(call: Call) -> str:
    facts = [call.status, f"attempt {call.attempt}" if call.attempt > 1 else ""]
    if call.input_tokens is not None:
        facts.append(
            f"{'about ' * call.tokens_estimated}{call.input_tokens:,} tokens in, {call.output_tokens} out"
        )
    facts += [dollars(call.cost_usd)] if call.cost_usd else []
    facts += [f"{call.latency_ms:,.0f} ms"] if call.latency_ms is not None else []
    return ", ".join(
        filter(None, [*facts, "cached" if call.cached else "", "cut off" if call.truncated else ""])
    )
