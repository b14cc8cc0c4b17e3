"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TYPES: dict[str, Any] = {"text": sa.String, "int": sa.Integer, "real": sa.Float, "bool": sa.Boolean}
_TOKENS = (
    "input_tokens:int? cached_tokens:int? cache_write_tokens:int? output_tokens:int? reasoning_tokens:int? "
    "tokens_estimated:bool"
)
# NAME:TYPE, where the type defaults to text and ? allows NULL. The number counts the primary key's columns.
_TABLES = {
    "text": (1, "hash body"),
    "study": (1, "name updated_at head? agent_charge:int grader_charge:int"),
    "run": (1, "id study role started_at command versions ended_at? lag_p95_ms:real? lag_max_ms:real?"),
    "arm": (
        1,
        "id study role position:int behaviour declared config language_model:bool label factors model? "
        "prompt? cue? toolset?",
    ),
    "task": (1, "id study corpus? seen occurrence:int unseen scoring label kind cluster? split"),
    "episode": (
        1,
        "id study role arm task repeat:int variant run previous? superseded:bool status stop_reason? error? "
        f"take:int answer? picks? model_calls:int tool_calls:int {_TOKENS} cost_usd:real? "
        "possible_cost_usd:real latency_ms:real? digest",
    ),
    "call": (
        2,
        "episode seq:int take:int phase:int step:int kind name attempt:int run started_at status failure? "
        f"wait_ms:real latency_ms:real? served_model? {_TOKENS} cost_usd:real? price? charge:int request? "
        "reply? arguments? result? empty:bool cached:bool truncated:bool batch? digest",
    ),
    "score": (4, "episode metric grader retired_at value:real scorer_version"),
    "grade": (4, "study grader subject item value:real decoy:bool episode? detail?"),
}
_VIEWS = {
    "episodes": """
        SELECT e.id, e.study, a.label AS arm, a.model, a.prompt, a.cue, a.toolset, a.factors,
            t.label AS task, t.kind AS task_kind, e.repeat, e.status, e.stop_reason, e.model_calls,
            e.tool_calls, e.input_tokens, e.cached_tokens, e.cache_write_tokens, e.output_tokens,
            e.reasoning_tokens, e.cost_usd, e.latency_ms,
            (SELECT body FROM text WHERE hash = e.answer) AS answer, e.picks,
            e.tokens_estimated, e.possible_cost_usd, e.error, e.superseded
        FROM episode e JOIN arm a ON a.id = e.arm JOIN task t ON t.id = e.task
        WHERE e.role = 'agent'""",
    "calls": """
        SELECT c.episode, c.seq, c.kind, e.role, c.name, c.served_model, c.attempt, c.status, c.started_at,
            c.wait_ms, c.latency_ms, c.input_tokens, c.cached_tokens, c.cache_write_tokens, c.output_tokens,
            c.reasoning_tokens, c.cost_usd,
            (SELECT body FROM text WHERE hash = c.arguments) AS arguments,
            (SELECT body FROM text WHERE hash = c.result) AS result,
            e.study, c.take, c.phase, c.tokens_estimated, c.empty, c.cached, c.truncated
        FROM call c JOIN episode e ON e.id = c.episode""",
    "scores": """
        SELECT episode, metric, value, NULLIF(grader, '') AS grader, scorer_version
        FROM score WHERE retired_at = ''""",
}


def upgrade() -> None:
    for table, (keys, columns) in _TABLES.items():
        op.create_table(
            table,
            *(_column(column, number < keys) for number, column in enumerate(columns.split())),
            sqlite_with_rowid=table != "score",
        )
    op.create_index("ix_episode_task", "episode", ["task"])
    for view, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {view} AS {query}")


def _column(spec: str, key: bool) -> sa.Column[Any]:
    name, _, kind = spec.removesuffix("?").partition(":")
    return sa.Column(name, _TYPES[kind or "text"], primary_key=key, nullable=spec.endswith("?"))
