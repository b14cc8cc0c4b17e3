"""promptfoo's tests: a sheet with `__expected`, a list with `vars` and `assert`, or a config that holds either."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from cuelab.sim.tasks.formats.assertions import short_form, ways_of
from cuelab.sim.tasks.formats.columns import Columns, rendered, variables_of
from cuelab.sim.tasks.formats.messages import from_messages
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.common.files import MIB, read_text
from cuelab.toolsets.common.json_text import Json
from cuelab.toolsets.common.tables import Row, column_name, filled_cells, read_table

_KEYS = ("vars", "assert", "description", "metadata")
_IGNORED = ("__description", "__metadata", "__metric")


def is_promptfoo(names: Collection[str]) -> bool:
    return any(name in ("vars", "assert", "tests") or name.startswith("__expected") for name in names)


class Tests:
    def __init__(self, path: Path, rows: list[Row], columns: Columns) -> None:
        self._path, self._rows, self._columns = path, rows, columns
        self._config = rows[0][1] if len(rows) == 1 and "tests" in rows[0][1] else {}
        self.notices = (
            [f"{path}: its providers are not used. Choose one with model=."]
            if "providers" in self._config
            else []
        )

    def rows(self) -> list[tuple[str, Json]]:
        converted, where = [], "its config"
        try:
            template = self._template()
            default = _test(filled_cells(self._config.get("defaulttest"), f"{self._path}, defaultTest"))
            if "scenarios" in self._config:
                raise ValueError("promptfoo's scenarios cannot be carried over")
            for where, cells in self._tests():
                converted.append((where, self._task_row(_test(cells), default, template)))
        except ValueError as error:
            raise InputError(f"{self._path}, {where}: {error}.") from None
        return converted

    def _tests(self) -> Iterator[tuple[str, Json]]:
        yield from ((f"line {line}", row) for line, row in ([] if self._config else self._rows))
        listed = self._config.get("tests", [])
        for number, test in enumerate(listed if isinstance(listed, list) else [listed], 1):
            if isinstance(test, str):
                table = read_table(
                    file := self._file(test),
                    lambda names: len(names) > 1 or self._columns.is_header(names),
                    "variables",
                )
                yield from ((f"{file.name} line {line}", row) for line, row in table.rows)
            else:
                yield f"test {number}", filled_cells(test, f"{self._path}, test {number}")

    def _template(self) -> str | None:
        prompts = self._config.get("prompts", [])
        prompts = prompts if isinstance(prompts, list) else [prompts]
        if self._columns.template or self._columns.prompt_column or not prompts:
            return self._columns.template
        prompt = prompts[0].get("raw", prompts[0].get("id")) if isinstance(prompts[0], dict) else prompts[0]
        if isinstance(prompt, str) and prompt.startswith("file://"):
            if not prompt.endswith((".txt", ".md", ".j2", ".json")):
                raise ValueError(f"the prompt {prompt} cannot be carried over. Give its text as tasks.prompt")
            prompt = read_text(self._file(prompt), MIB)
        if len(prompts) > 1 or not isinstance(prompt, str) or "\n---\n" in prompt:
            raise ValueError("a task has one prompt, and it has several. Give one as tasks.prompt")
        return prompt

    def _file(self, address: str) -> Path:
        if (
            "://" in (name := address.removeprefix("file://"))
            or "*" in name
            or name.endswith((".js", ".py", ".ts"))
        ):
            raise ValueError(f"{address} cannot be carried over. Name one file of text")
        return self._path.parent / name

    def _task_row(self, test: Json, default: Json, template: str | None) -> Json:
        variables = {column_name(name): value for name, value in (default["vars"] | test["vars"]).items()}
        for name, value in variables.items():
            if isinstance(value, list) or str(value).startswith("file://"):
                raise ValueError(f"the variable {name} is a list or a file, which cannot be carried over")
        if template is None:
            column = self._columns.prompt_column or next(
                (n for n in variables if self._columns.is_header([n])), None
            )
            if not variables:
                raise ValueError("there is no prompt")
            if column not in variables:
                example = " ".join(f"{{{{{name}}}}}" for name in variables)
                raise ValueError(
                    f"""promptfoo keeps the prompt in another file. Give it, as in 'tasks.prompt="{example}"'"""
                )
            row = {"prompt": variables[column]}
        elif template.lstrip().startswith("[") and '"role"' in template:
            row = from_messages(_filled(json.loads(template), variables))
        else:
            row = {"prompt": rendered(template, variables)}
        assertions = [_filled(each, variables) for each in (*default["assert"], *test["assert"])]
        return row | ({"expected": ways_of(assertions)} if assertions else {})


def _test(cells: Json) -> Json:
    """With `vars` and `assert`, whichever form it had."""
    if not cells.keys() & {"vars", "assert"}:
        known = ("__expected", *_IGNORED)
        if others := [name for name in cells if name.startswith("__") and not name.startswith(known)]:
            raise ValueError(f"promptfoo's {others[0]} cannot be carried over")
        cells = {
            "vars": {name: value for name, value in cells.items() if not name.startswith("__")},
            "assert": [
                short_form(str(value)) for name, value in cells.items() if name.startswith("__expected")
            ],
        }
    if others := [name for name in cells if name not in _KEYS]:
        raise ValueError(f"promptfoo's {others[0]} cannot be carried over")
    test = {"vars": cells.get("vars", {}), "assert": cells.get("assert", [])}
    if not (isinstance(test["vars"], dict) and isinstance(test["assert"], list)):
        raise ValueError("vars must be a mapping, and assert a list")
    return test


def _filled(value: Any, variables: Json) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    return (
        rendered(value, variables)
        if isinstance(value, str) and "{{" in value and variables_of(value)
        else value
    )
