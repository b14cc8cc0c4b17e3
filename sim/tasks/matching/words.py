"""Compares texts as a reader would: without case, emphasis or a final stop, by whole words, and numbers by value."""

import re
import unicodedata

from cuelab.sim.tasks.matching.numbers import leading_number, normalised, numbers_in

_STOPS = ".!。।॥۔։።\"' 「」«»"
# Scripts that put no space between words, or none before a particle, and so have no edges to hold a word to.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_CONTRACTED = ("d", "s", "t", "m", "ll", "re", "ve")


def plain(text: str) -> str:
    folded = normalised(text).casefold().translate(str.maketrans("", "", "*`"))
    folded = " ".join(folded.split()).lstrip("\"' 「«").rstrip(_STOPS)
    in_maths = len(folded) > 2 and folded[0] == folded[-1] == "$"
    return (folded.strip("$ ") if in_maths else folded) or text.strip()


def equal(text: str, other: str) -> bool:
    """Both must be `plain`."""
    first, second = leading_number(text), leading_number(other)
    if first and second and first.equals(second):
        return text[first.end :].strip() == other[second.end :].strip()
    return text == other


def contains(text: str, part: str) -> bool:
    """As whole words and numbers: 42 is in $42.00 and 42km, and not in 142, 42.5 or -42. Both must be `plain`."""
    numbers = list(numbers_in(text)) if any(map(str.isdecimal, part)) else []
    if wanted := leading_number(part):
        unit = part[wanted.end :].strip()
        for number in (number for number in numbers if number.equals(wanted)):
            start = number.end + text.startswith(" ", number.end)
            if not unit or (text.startswith(unit, start) and _is_edge(text, start + len(unit))):
                return True
    # Digits can match as text only where they are no number of their own, as in a date.
    inside = (
        {place for number in numbers for place in range(number.start + 1, number.end)} if wanted else set()
    )
    for found in re.finditer(f"(?={re.escape(part)})", text):
        start, end = found.start(), found.start() + len(part)
        cuts_a_number = start in inside or end in inside
        contracted = text.startswith("'t", end) or (part in _CONTRACTED and text[start - 1 : start] == "'")
        if _is_edge(text, start) and _is_edge(text, end) and not cuts_a_number and not contracted:
            return True
    return False


def _is_edge(text: str, place: int) -> bool:
    if not 0 < place < len(text):
        return True
    in_digits = re.search(r"\d[.,]\d", text[max(0, place - 2) : place + 2])
    if in_digits and text[place - 1 : place + 1].strip("0123456789.,") == "":
        return False
    return not (_in_word(text[place - 1]) and _in_word(text[place]))


def _in_word(character: str) -> bool:
    """Vowel signs count, which `\\w` leaves out."""
    spaced = not unicodedata.name(character, "").startswith(_UNSPACED)
    return spaced and unicodedata.category(character)[0] in "LMN"
