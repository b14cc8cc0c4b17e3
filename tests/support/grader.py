"""A scripted grader for the loopback provider. It grades by a hash of each name, and is no judge of cards."""

import json
import re

from cuelab.toolsets.common.hashing import hash_text
from support.wire import Say


def shown(request):
    """The first line of each item in a grader's request."""
    return re.findall(r"(?m)^--- \d+ ---\n(.+)", request.texts[0])


def grade_of(name, top=2):
    return int(hash_text(name), 16) % (top + 1)


def grade_by_hash(request):
    if "one phase of a Commander game" in request.system:
        return Say(json.dumps({"reason": "Scripted.", "legal": True, "sound": True, "grade": 8}))
    top = 2 if "Commander deck" in request.system else 1
    return Say(json.dumps({name: grade_of(name, top) for name in shown(request)}))
