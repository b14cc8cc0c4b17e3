"""The user's own folder of options."""

from importlib.resources import files
from pathlib import Path

import yaml

from cuelab.sim.config.guards import check_typed_yaml
from cuelab.sim.config.literal_secrets import check_no_secret
from cuelab.sim.config.schema import GROUPS
from cuelab.toolsets.common.cache import cached_folder
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.common.files import MIB, read_text

_FOLDERS = (*GROUPS, "domain", "experiment", "grader", "hydra")
_MAX_VALUES = 50_000


def readable_folder(given: str) -> Path:
    """The folder, or a clean copy if Hydra would misread it: it takes only `.yaml` files in plain UTF-8."""
    folder = Path(given).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"--config-dir: {given} is not a folder.")
    paths = [*folder.iterdir(), *(path for name in _FOLDERS for path in (folder / name).rglob("*"))]
    texts, clean = dict[str, str](), True
    for path in sorted(path for path in paths if path.suffix in (".yaml", ".yml") and path.is_file()):
        name = path.relative_to(folder).with_suffix(".yaml")
        if len(name.parts) == 2 and files("cuelab.conf").joinpath(*name.parts).is_file():
            raise InputError(
                f"{name.parts[0]}: {Path(given, name)} would lose to the packaged option of the same name. "
                f"Rename it, for example to my_{name.name}."
            )
        text = texts.setdefault(str(name), read_text(path, MIB))
        _check_values(Path(given, path.relative_to(folder)), text)
        check_typed_yaml(Path(given, path.relative_to(folder)), text, name.parts[0])
        clean &= path.suffix == ".yaml" and path.read_bytes().replace(b"\r\n", b"\n") == text.encode()
    return folder if clean else cached_folder("configs", texts)


def _check_values(path: Path, text: str) -> None:
    """Hydra writes every alias out, so a few lines can make more values than fit in memory."""
    try:
        values = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return  # Hydra says what is wrong with it, if it is used.
    waiting, count = [values], 0
    while waiting:
        value = waiting.pop()
        inner = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
        waiting += inner
        if (count := count + len(inner)) > _MAX_VALUES:
            raise InputError(
                f"{path}: it has more than {_MAX_VALUES:,} values, with its aliases written out."
            )
    try:
        check_no_secret("", values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
