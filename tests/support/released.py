"""The records that a release wrote, and the commands that wrote them.

Each folder of `tests/sim/records/released` is named by a commit. To add one, write its `commands.txt` and `files/`,
and with that commit installed run, in `tests/`: python -m support.released FOLDER
"""

import gzip
import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from support.cli import Cli
from support.grader import grade_by_hash
from support.provider import PROTOCOLS, Provider, search_then_answer
from support.wire import Say

RELEASES = sorted(Path(__file__).parents[1].glob("sim/records/released/*"))


def script(request):
    if "by a rubric" in request.system:
        return Say('{"reason": "Scripted.", "grade": 1}')
    if request.system.startswith("You judge"):
        return grade_by_hash(request)
    if "<tool_call>" in request.system:
        return Say('<tool_call>[{"name": "grep", "arguments": {"pattern": "target"}}]</tool_call>')
    if "stock" not in request.tools:
        return search_then_answer(request)
    if request.results:
        return Say(f"{request.results[0]}.\nAnswer: 41")
    if "bowls" in request.texts[0]:
        return Say('1. {"name": "stock", "arguments": {"thing": "42"}}')
    return Say(calls=[("stock", {"thing": "it"})])


def commands(release, provider):
    models = {protocol: " ".join(provider.model(protocol)) for protocol in PROTOCOLS}
    lines = (release / "commands.txt").read_text().splitlines()
    return [shlex.split(line.format(**models)) for line in lines]


def users_folder(release, folder):
    """A command line in a copy of the user's files, with a cache of its own."""
    shutil.copytree(release / "files", folder, dirs_exist_ok=True)
    cli = Cli(folder, folder / "cache")
    cli.env["SHELF"] = "the cellar"
    return cli


def restored(release, folder):
    """The same with the release's records, and with what it had learnt to trust."""
    cli, expected = users_folder(release, folder), json.loads((release / "expected.json").read_text())
    cli.write("results.db", gzip.decompress((release / "results.db.gz").read_bytes()))
    for name in expected["trusted"]:
        cli.write(f"cache/trusted/{name}", "")
    return cli, expected["studies"]


def facts(cli, study):
    counts = {
        "episodes": "SELECT count(*) FROM episodes WHERE study = ?",
        "calls": "SELECT count(*) FROM calls WHERE study = ?",
        "scores": "SELECT count(*) FROM scores JOIN episodes ON id = episode WHERE study = ?",
    }
    digest = cli("audit", study, "--json").json["digest"]
    return {"digest": digest, **{view: cli.sql(query, study)[0] for view, query in counts.items()}}


def write(release):
    with tempfile.TemporaryDirectory() as scratch, Provider(script) as provider:
        cli = users_folder(release, Path(scratch))
        for arguments in commands(release, provider):
            cli(*arguments)
        expected = {
            "studies": {study: facts(cli, study) for study in cli.sql("SELECT name FROM study")},
            "trusted": sorted(path.name for path in cli.folder.glob("cache/trusted/*")),
        }
        (release / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        (release / "results.db.gz").write_bytes(
            gzip.compress((cli.folder / "results.db").read_bytes(), mtime=0)
        )


if __name__ == "__main__":
    write(Path(sys.argv[1]))
