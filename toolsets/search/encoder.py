"""Loads a late-interaction model through sentence-transformers."""

import importlib.util
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from cuelab.toolsets.cache import cache_dir
from cuelab.toolsets.errors import InputError, one_line
from cuelab.toolsets.hashing import hash_json
from cuelab.toolsets.search.vectors import Vectors


class Encoder:
    """A model on the Hugging Face Hub or in a folder. It is loaded when first asked to encode."""

    def __init__(self, model: str, revision: str | None) -> None:
        if importlib.util.find_spec("sentence_transformers") is None:
            raise InputError(
                f"engine: {model} needs the search extra. Run pip install '.[search]' in the cuelab "
                "checkout, or use engine=bm25, which works now."
            )
        self.name = model
        self.revision = _exact_revision(model, revision)

    @property
    def folder(self) -> Path:
        """Where this revision's vectors are cached."""
        name = re.sub(r"[^\w.-]+", "--", self.name)[-80:]
        return cache_dir("vectors", f"{name}@{self.revision}")

    def documents(self, texts: list[str]) -> list[Vectors]:
        return list(self.model.encode_document(texts, convert_to_numpy=True, show_progress_bar=False))

    def queries(self, texts: list[str]) -> list[Vectors]:
        return list(self.model.encode_query(texts, convert_to_numpy=True, show_progress_bar=False))

    @cached_property
    def model(self) -> Any:
        import torch
        import transformers
        from sentence_transformers import MultiVectorEncoder

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # bfloat16 is about three times faster where the processor has it, and eight times slower elsewhere.
        native = torch.cuda.is_bf16_supported() if torch.cuda.is_available() else _cpu_has_bfloat16()
        try:
            return MultiVectorEncoder(
                self.name,
                revision=None if Path(self.name).is_dir() else self.revision,
                model_kwargs={"dtype": torch.bfloat16 if native else torch.float32},
            )
        except (OSError, ValueError) as error:
            raise _unavailable(self.name, error) from None


def _cpu_has_bfloat16() -> bool:
    import torch

    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def _exact_revision(model: str, revision: str | None) -> str:
    if Path(model).is_dir():
        files = sorted(path for path in Path(model).rglob("*") if path.is_file())
        return hash_json([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A copy on disk comes first, so that a model updated upstream does not change a study under way.
    config = try_to_load_from_cache(model, "config.json", revision=revision)
    if not isinstance(config, str):
        try:
            config = hf_hub_download(model, "config.json", revision=revision)
        except Exception as error:  # The hub client raises its own errors and those of its HTTP library.
            raise _unavailable(model, error) from None
    return Path(config).parent.name


def _unavailable(model: str, error: Exception) -> InputError:
    return InputError(
        f"engine.model: cannot load {model} ({one_line(error)[:160]}). engine=bm25 needs no download."
    )
