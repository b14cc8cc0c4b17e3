import subprocess
import sys

import pytest

NAMES = """
import sys
from importlib import import_module
from cuelab.sim.cli.imports import defer_sdk_imports
if sys.argv[2] == "deferred":
    defer_sdk_imports()
sdk = import_module(sys.argv[1])
print(len(sys.modules))
for path in sys.argv[3:]:
    package = import_module(f"{sdk.__name__}.{path}")
    for name in sorted(getattr(package, "__all__", None) or vars(package)):
        if name[0].isupper():
            print(path, name, getattr(getattr(package, name), "__qualname__", None))
print(sdk.types.shared.ErrorObject, hasattr(sdk.types, "Nothing"), hasattr(sdk.types, "nothing"))
"""


@pytest.mark.parametrize(("sdk", "inner"), [("openai", "types.responses"), ("anthropic", "types.beta")])
def test_deferring_imports_fewer_modules_and_offers_the_same_names(sdk, inner):
    (fewer, *names), (more, *usual) = (
        subprocess.check_output(
            [sys.executable, "-c", NAMES, sdk, way, "types", inner, "resources"]
        ).splitlines()
        for way in ("deferred", "usual")
    )
    assert names == usual and len(names) > 300
    assert int(fewer) < 0.8 * int(more)


@pytest.mark.parametrize("protocol", ["anthropic", "openai", "local"])
def test_a_fresh_process_reaches_each_protocol(cli, provider, protocol):
    """The other tests fork from a process that has already imported the SDKs."""
    command = ["run", *provider.model(protocol), "toolset=none", *cli.tasks("a")]
    main = "from cuelab.sim.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", main, *command], cwd=cli.folder, env=cli.env, check=True)
    assert cli.sql("SELECT answer FROM episodes") == ["I do not know."]
