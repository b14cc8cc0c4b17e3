"""The typed shape of the config. Every option of a group is merged over these keys and defaults."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore

from cuelab.toolsets.ablation import Ablation

GROUPS = ("model", "prompt", "cue", "toolset", "engine", "corpus", "tasks")


@dataclass
class Target:
    """Names a class or function. It is passed those of the group's keys that its signature names."""

    _target_: str | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass
class PriceConfig:
    input: float | None = None
    cached: float | None = None
    cache_write: float | None = None
    output: float | None = None


@dataclass
class ModelConfig(Target):
    name: str | None = None
    version: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    max_tokens: int = 4096
    effort: str | None = None
    temperature: float | None = None
    cache: bool = True
    tool_format: str = "native"
    loop: str = "client"
    batch: bool = False
    context_tokens: int | None = None
    price: PriceConfig = field(default_factory=PriceConfig)
    timeout: float = 600
    retries: int = 5
    concurrency: int | None = None
    requests_per_minute: float | None = None


@dataclass
class PromptConfig:
    system: str = ""
    refused: str = ""
    answer_now: str = ""
    part: str = ""
    merge: str = ""
    text_tools: str = ""
    text_result: str = ""
    text_answer_now: str = ""


@dataclass
class CueConfig:
    place: str = "none"
    text: str = ""
    file: str | None = None
    tools: list[str] | None = None


@dataclass
class ToolsetConfig(Ablation, Target):
    version: str | None = None
    advice: str = ""
    results: int = 15
    show_roles: str = "safe"
    part_tokens: int | None = None
    check_cards: bool = False
    # A server of the user's.
    command: str | None = None
    url: str | None = None
    servers: str | None = None
    env: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    connection: str = "shared"
    timeout: float = 60


@dataclass
class EngineConfig(Target):
    model: str | None = None
    revision: str | None = None


@dataclass
class CorpusConfig(Target):
    path: str | None = None
    tags: str | None = None
    rulings: str | None = None
    size: int = 2000
    seed: int = 0
    disguise: int | None = None


@dataclass
class TasksConfig(Target):
    path: str | None = None
    limit: int | None = None
    split: str = "all"
    split_by: str = "cluster"
    seed: int = 0
    basis: int | None = None
    match: str = "answer"
    commander: str | None = None
    decks: int = 14
    turns: int = 4
    templates: dict[str, str] = field(default_factory=dict)
    scorer: Target = field(default_factory=Target)


@dataclass
class GraderConfig:
    name: str | None = None
    cards: int = 15
    decoys: int = 1
    asks: int = 3
    templates: dict[str, str] = field(default_factory=dict)


@dataclass
class BudgetConfig:
    tool_calls: int | None = None
    turns: int | None = None
    tokens: int | None = None
    seconds: float | None = None


@dataclass
class Config:
    model: ModelConfig = field(default_factory=ModelConfig)
    prompt: PromptConfig = field(default_factory=PromptConfig)
    cue: CueConfig = field(default_factory=CueConfig)
    toolset: ToolsetConfig = field(default_factory=ToolsetConfig)
    engine: EngineConfig = field(default_factory=EngineConfig)
    corpus: CorpusConfig = field(default_factory=CorpusConfig)
    tasks: TasksConfig = field(default_factory=TasksConfig)
    grader: GraderConfig = field(default_factory=GraderConfig)
    budget: BudgetConfig = field(default_factory=BudgetConfig)
    study: str | None = None
    db: str = "results.db"
    repeats: int = 1
    seed: int = 0
    concurrency: int = 16
    max_cost_usd: float | None = None
    shards: int = 1
    shard: int = 0
    public_url: str | None = None
    listen_port: int = 8765


ConfigStore.instance().store(name="cuelab_schema", node=Config)
