"""Imports the providers' SDKs without the thousands of classes that a run never uses.

Their `types` and `resources` packages import every class in order to offer its name. Here such a package imports a
name when it is first asked for. This is for the command's own process: a user's program is left alone.
"""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_PACKAGES = re.compile(r"(anthropic|openai)\.(types|resources)\b")
_IMPORT = re.compile(r"^from (\.[\w.]+) import (?:\(([\w\s,]+)\)|([\w ,]+))$", re.MULTILINE)
_NO_CODE = re.compile(r'#.*|from __future__ import annotations|__all__ = \[[\w\s",]*\]')


def defer_sdk_imports() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _PACKAGES.match(name) else None
        if spec and spec.submodule_search_locations and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, str(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        source = self.get_source(self.name) or ""
        if _NO_CODE.sub("", _IMPORT.sub("", source)).strip():  # It does more than offer names.
            super().exec_module(module)
            return
        homes = {
            words[-1]: (home, words[0])
            for home, several, one_line in _IMPORT.findall(source)
            for words in filter(None, map(str.split, (several or one_line).split(",")))
        }

        def find(name: str) -> Any:
            if name in homes:
                setattr(module, name, getattr(import_module(homes[name][0], self.name), homes[name][1]))
            elif not name.startswith("_") and PathFinder.find_spec(name, module.__path__):
                import_module(f".{name}", self.name)
            else:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return vars(module)[name]

        vars(module).update(__getattr__=find, __all__=list(homes))
