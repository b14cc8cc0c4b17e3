"""Where a server outside this process is found: a command to start, or a URL."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cuelab.toolsets.common.errors import ToolServerError
from cuelab.toolsets.common.secrets import SECRET_NAME, SHORTEST_KEY

# A shell's forms, and the ${env:NAME} of editors' files.
VARIABLE = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")


@dataclass(eq=False)
class Endpoint:
    """Holds variables' names. Their values are read on connecting, so that no config holds a secret."""

    command: Sequence[str] = ()
    url: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    timeout: float = 60

    def secrets(self) -> dict[str, str]:
        """The secrets that the server is given, each with the name that stands for it in the records."""
        found = {os.environ.get(name, ""): name for name in _variables(self.headers.values())}
        for name in _variables([*self.command, self.url, *self.env.values()]):
            found |= {os.environ.get(name, ""): name} if SECRET_NAME.search(name) else {}
        found |= {expanded(text, True): name for name, text in self.env.items() if SECRET_NAME.search(name)}
        for name, text in self.headers.items():
            found |= {text.rpartition(" ")[2]: name} if SECRET_NAME.search(name) and "$" not in text else {}
        return {
            value.strip(): name
            for value, name in found.items()
            if len(value.strip()) >= SHORTEST_KEY and not value.startswith("/")
        }


def expanded(text: str, braced_only: bool = False) -> str:
    """With `braced_only`, a bare $NAME stays as it is: in an argument it may be meant for a shell."""

    def value(match: re.Match[str]) -> str:
        if braced_only and not match[2]:
            return match[0]
        if not (name := match[1] or match[2]):
            return "$"
        if (found := os.environ.get(name) or match[3]) is None and name not in os.environ:
            raise ToolServerError(f"the variable {name} is not set")
        return (found or "").strip()

    return VARIABLE.sub(value, text)


def _variables(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for match in VARIABLE.finditer(text) if (name := match[1] or match[2])]
