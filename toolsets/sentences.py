"""The sentences of a description. A paragraph's end and an item of a list end one too."""

import re

_ITEM = r"(?:[-*•]|\d+[.)]) "
_END = "|".join(
    (
        r"(?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!\d)[.!?][\"'”’)]?(?=\s)",
        r"\d[.!?](?=\s+[A-Z])",
        r"[。！？]",
        rf"(?=\s*\n\s*\n|\s*\n\s*{_ITEM}|\s*\Z)",
    )
)
_SENTENCE = re.compile(rf"(?:{_ITEM})?\S.*?(?:{_END})", re.DOTALL)


def sentences_of(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def without_sentence(text: str, sentence: str) -> str | None:
    """None if the text lacks it. A whole sentence goes before the same words inside another."""
    whole = (match.start() for match in _SENTENCE.finditer(text) if match[0] == sentence)
    if (start := next(whole, text.find(sentence))) < 0:
        return None
    before, after = text[:start], text[start + len(sentence) :]
    # Of the space on its two sides, the larger break stays.
    gaps = after.removesuffix(after.lstrip()), before.removeprefix(before.rstrip())
    return (before.rstrip() + max(gaps, key=lambda gap: gap.count("\n")) + after.lstrip()).strip()
