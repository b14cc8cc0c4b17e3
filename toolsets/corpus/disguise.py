"""A corpus under invented names and keywords, so that what a model has memorised can be ablated."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set

from cuelab.toolsets.corpus.card import Card, Face
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.corpus.documents import Documents
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.hashing import hash_text

_WORD = re.compile(r"\w+(?:['’](?!s\b)\w+)*")
_CAPITALISED = re.compile(rf"(?<![\w'’])(?![a-z]){_WORD.pattern}")
_MID_SENTENCE = re.compile(r"(?<=[a-z] )[A-Z]\w+")
_TITLE = r"[A-Z][\w'-]*(?:,? (?:of |the )*[A-Z][\w'-]*)*"
_TOKEN_NAME = re.compile(rf"token[^.\n]* named ({_TITLE})|[Cc]reates? ({_TITLE}), a legendary")
_TOKEN_TYPES = re.compile(r" ([A-Z][\w -]*?) (?:creature |artifact |enchantment )*tokens?\b")
_AS_TYPE = re.compile(r"s? (creature|artifact|enchantment|token)")
_END, _END_OR_PLURAL = re.compile(r"(?!\w)"), re.compile(r"s?(?!\w)")
_OBJECT = re.compile(r" (target|an?|all|another|any|each|it|that|the|this|two|up|X|your?)\b")
_QUESTIONS = frozenset({"who", "what", "when", "where", "why"})  # Each is the name of a card's face.
_SHARED_BY = 3
"""A word that so many cards use, without bearing it in their names, belongs to the game."""
_LONGEST_KEYWORD = 60
_ONSETS = "b br d dr f g gr h j k kr l m n p qu r s sk t th tr v vr z zh"
_VOWELS = "a e i o u"
_CODAS = "b ft g k l lk m n nt p r rk st v z"
_IRREGULAR = {
    "cycling": {"cycle": "", "cycles": "s", "cycled": "ed"},
    "foretell": {"foretold": "ed"},
    "kicker": {"kicked": "ed"},
    "scry": {"scries": "s"},
}
# Cards rarely explain these, and generated cards never do.
_MEANINGS = {
    "deathtouch": "Any damage from it is lethal to a creature.",
    "defender": "It can't attack.",
    "double strike": "It deals combat damage twice, once early and once as usual.",
    "first strike": "It deals its combat damage early.",
    "flash": "It can be cast at any time.",
    "flying": "Only creatures with flying or reach can block it.",
    "haste": "It can attack and tap at once.",
    "hexproof": "Opponents can't target it.",
    "indestructible": "It can't be destroyed.",
    "lifelink": "Its damage also gives its controller as much life.",
    "menace": "It takes two creatures to block it.",
    "prowess": "Each noncreature spell you cast gives it +1/+1 for the turn.",
    "reach": "It can block creatures with flying.",
    "trample": "Combat damage beyond what kills its blockers goes through.",
    "vigilance": "It attacks without tapping.",
}


class _Cipher:
    """An invented word for each real one. It is never a word of the corpus, and never given twice."""

    def __init__(self, seed: int, taken: Set[str]) -> None:
        self._seed, self._taken = seed, set(taken)

    def invent(self, key: str) -> str:
        number, word = int(hash_text(f"{self._seed}/{key}"), 16), ""
        while True:
            letters = []
            for choices in (_ONSETS, _VOWELS, _CODAS, _VOWELS, _CODAS):
                number, index = divmod(number, choices.count(" ") + 1)
                letters.append(choices.split()[index])
            word += "".join(letters[3:] if word else letters)
            if word not in self._taken:
                self._taken.add(word)
                return word


class _NameSwaps:
    """Names are replaced word by word, so that a short name or a planeswalker's type still fits its card."""

    def __init__(
        self, corpus: Corpus, cipher: _Cipher, lower_case: Set[str], types: Set[str], keywords: Set[str]
    ) -> None:
        faces = [face for card in corpus.cards for face in card.faces]
        # Basic lands are named by their types, which the rules refer to.
        self._kept = {face.name for face in faces if face.type_line.startswith("Basic")}
        names = {part for card in corpus.cards for part in _parts(card)} - self._kept
        names |= {a or b for f in faces if "token" in f.text for a, b in _TOKEN_NAME.findall(f.text)}
        walkers = {w for f in faces if "Planeswalker" in f.type_line for w in f.type_line.split()} - types
        words = {word for name in names | walkers for word in _WORD.findall(name)} - {"of", "the", "s"}
        self._words = {word: cipher.invent(word).capitalize() for word in sorted(words)}

        used = Counter(w for c in corpus.cards for w in set(_CAPITALISED.findall(c.text)) if w not in c.name)
        # "Goblin Wizard" is a card, and far more often a type.
        self._typelike = {name for name in names if set(name.split()) <= types}
        self._terms = types | {word for word in words if word.lower() in keywords or len(word) == 1}
        self._long_keywords = tuple(keyword for keyword in keywords if " " in keyword)
        self._plain = self._terms | {word for word, count in used.items() if count >= _SHARED_BY}
        self._plain |= {word for word in words if word.lower() in lower_case or word.lower() in _QUESTIONS}
        self._plain -= walkers
        self.heroes = walkers | {short for face in faces for short in _short_names(face)} - self._plain
        self.phrases = names | self.heroes
        self._by_first_word = defaultdict(list)
        for phrase in sorted(self.phrases, key=len, reverse=True):
            self._by_first_word["".join(_WORD.findall(phrase)[:1])].append(phrase)

    def name(self, name: str) -> str:
        return name if name in self._kept else _WORD.sub(lambda m: self._words.get(m[0], m[0]), name)

    def text(self, text: str, card: Card | None = None) -> str:
        own = self._own(card) if card else []
        pieces, done = [], 0
        for word in _CAPITALISED.finditer(text):
            if (start := word.start()) < done:
                continue
            fitting = (p for p in (*self._by_first_word.get(word[0], ()), *own) if text.startswith(p, start))
            if found := max((p for p in fitting if self._is_name(p, text, start, own)), key=len, default=""):
                pieces += [text[done:start], self.name(found)]
                done = start + len(found)
        return "".join([*pieces, text[done:]])

    def _own(self, card: Card) -> list[str]:
        rare = (word for word in _WORD.findall(card.name) if word not in self._plain and word in self._words)
        return [*_parts(card), *(short for face in card.faces for short in _short_names(face)), *rare]

    def _is_name(self, phrase: str, text: str, start: int, own: list[str]) -> bool:
        end = start + len(phrase)
        if not (_END if phrase in self._plain else _END_OR_PLURAL).match(text, end):
            return False
        if phrase in self._typelike or phrase in self._terms:
            is_own = " " in phrase and phrase in own and not _AS_TYPE.match(text, end)
            return is_own or text.endswith("named ", 0, start)
        if " " not in phrase and text[start:].lower().startswith(self._long_keywords):
            return False
        if phrase not in self._plain or _MID_SENTENCE.match(text, start):
            return True
        # "Shock deals 2 damage" names its card, and "Exile target creature" does not.
        return phrase in own and not _OBJECT.match(text, end)


class _KeywordSwaps:
    """A keyword is renamed only if its meaning can go with it, or if it is a mere label, as landfall is."""

    def __init__(self, corpus: Corpus, cipher: _Cipher, names: _NameSwaps, keywords: Set[str]) -> None:
        labels = {
            keyword
            for card in corpus.cards
            for keyword in keywords & set(map(str.lower, card.keywords))
            if f"{keyword} —" in card.text.lower()
        }
        self._meanings = _reminders(corpus, names, keywords - labels)
        self._meanings |= {k: f"{k.capitalize()}: {m}" for k, m in _MEANINGS.items() if k in keywords}
        self.aliases = {k: cipher.invent(f"keyword/{k}") for k in sorted({*self._meanings, *labels})}
        self._forms = {keyword: (keyword, "") for keyword in self.aliases}
        for keyword in self._meanings:
            stem = keyword.removesuffix("e")
            forms = {
                f"{keyword}s": "s",
                f"{stem}ed": "ed",
                f"{stem}ing": "ing",
                **_IRREGULAR.get(keyword, {}),
            }
            self._forms = {form: (keyword, ending) for form, ending in forms.items()} | self._forms
        ends = {
            form: r"(?!\w)" if keyword in self._meanings else "(?= —| abilit)"
            for form, (keyword, _) in self._forms.items()
        }
        self._pattern = re.compile(rf"(?<!\w)(?ai:{_any_of(ends) or '(?!)'})")

    def text(self, text: str) -> str:
        return self._pattern.sub(self._alias, text)

    def explained(self, text: str) -> str:
        """Rules text, with a line for each keyword that it uses and does not explain."""
        meanings: dict[str, str | None] = {}
        for line in text.split("\n"):
            rules, bracket, _ = line.partition("(")
            used = [self._forms[form.lower()][0] for form in self._pattern.findall(rules)]
            for keyword in used:
                meanings.setdefault(keyword, self._meanings.get(keyword))
            if bracket and used:  # A reminder is for the last keyword before it.
                meanings[used[-1]] = None
        if not meanings:
            return self.text(text) if "(" in text else text
        return self.text("\n".join([text, *(f"({meaning})" for meaning in meanings.values() if meaning)]))

    def _alias(self, match: re.Match[str]) -> str:
        keyword, ending = self._forms[match[0].lower()]
        alias = self.aliases[keyword] + ending
        return alias.capitalize() if match[0][0].isupper() else alias


class Shuffled(Corpus):
    """Hides only the order. Grep pages in file order, so it would meet a basis's cards first at every size."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__(_shuffled(corpus, 0), corpus.tags, corpus.subtags, corpus.rulings)
        self.original = corpus
        self.fingerprint = hash_text(f"shuffled/{corpus.fingerprint}")


class Disguised(Corpus):
    """Task sets work on `original` and translate what they made, so that tasks pair up across the disguise."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        if isinstance(corpus, Documents) or not corpus.cards:
            raise InputError("corpus.disguise: only cards can be disguised, and this corpus has none.")
        texts = {text for card in corpus.cards for text in (card.name, card.type_line, card.text)}
        words = set(_WORD.findall("\n".join(texts.union(*corpus.rulings.values()))))
        keywords = {keyword.lower() for card in corpus.cards for keyword in card.keywords}
        types = _types(corpus)
        # A card's type gives these two away, and "partner with" is found as "partner".
        keywords = {k for k in keywords - {"enchant", "equip"} if not k.endswith((" from", " with"))}
        keywords = {keyword for keyword in keywords if 0 < len(keyword) <= _LONGEST_KEYWORD}
        keywords -= {word.lower() for word in types}
        cipher = _Cipher(seed, {word.lower() for word in words})
        self.original = corpus
        self._names = _NameSwaps(corpus, cipher, words, types, keywords)
        self._keywords = _KeywordSwaps(corpus, cipher, self._names, keywords)
        ids = {card.id: hash_text(f"{seed}/{card.id}") for card in corpus.cards}
        ordered = _shuffled(corpus, seed)  # A file's order may be the alphabet's.
        super().__init__(
            [self._card(card)._replace(id=ids[card.id]) for card in ordered],
            {
                tag: sorted(ids[key] for key in corpus.tags[tag] if key in ids)
                for tag in self._mute(corpus.tags)
            },
            corpus.subtags,
            {
                ids[card.id]: [self.text(ruling, card) for ruling in corpus.rulings[card.id]]
                for card in ordered
                if card.id in corpus.rulings
            },
        )

    def name(self, real: str) -> str:
        return self._names.name(real)

    def type_line(self, real: str) -> str:
        return self._names.text(real)

    def text(self, text: str, card: Card | None = None) -> str:
        """Any text in the disguise's words. One about a card may also call that card by a short name."""
        return self._keywords.text(self._names.text(text, card))

    def _card(self, card: Card) -> Card:
        faces = tuple(
            face._replace(
                name=self.name(face.name),
                type_line=self.type_line(face.type_line),
                text=self._keywords.explained(self._names.text(face.text, card)),
            )
            for face in card.faces
        )
        aliases = self._keywords.aliases
        keywords = (aliases.get(k.lower(), "").capitalize() or self.text(k) for k in card.keywords)
        return card._replace(name=self.name(card.name), faces=faces, keywords=tuple(keywords))

    def _mute(self, tags: Iterable[str]) -> list[str]:
        """The tags that hold no keyword and no name. Renamed, one that made an answer list would be shown."""
        names = {p.lower() for p in self._names.phrases if " " in p or p in self._names.heroes}
        names = {
            " ".join(_WORD.findall(name.replace("'", ""))) for name in names | self._keywords.aliases.keys()
        }

        def runs(words: list[str]) -> set[str]:
            return {" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}

        return [tag for tag in tags if names.isdisjoint(runs(tag.split("-")))]


def undisguised(corpus: Corpus) -> Corpus:
    return corpus.original if isinstance(corpus, Disguised | Shuffled) else corpus


def _shuffled(corpus: Corpus, seed: int) -> list[Card]:
    """Cards of one name keep their order, which decides who gets the name."""
    return sorted(corpus.cards, key=lambda card: hash_text(f"{seed}/order/{card.name}"))


def _any_of(ends: Mapping[str, str]) -> str:
    """A pattern for the longest of these words, each with its end. As a tree, it is far faster than a list."""
    branches = defaultdict[str, dict[str, str]](dict)
    for word in filter(None, ends):
        branches[word[0]][word[1:]] = ends[word]
    longer = (f"{re.escape(letter)}(?:{_any_of(rest)})" for letter, rest in branches.items())
    # What follows a word is judged in Unicode, while case is folded in ASCII alone.
    return "|".join([*longer, *([f"(?u:{ends['']})"] if "" in ends else [])])


def _types(corpus: Corpus) -> set[str]:
    """The words of types, those of tokens included, but not the planeswalkers' own."""
    lines = {face.type_line for card in corpus.cards for face in card.faces}
    tokens = Counter(
        t for c in corpus.cards if "token" in (text := c.text) for t in _TOKEN_TYPES.findall(text)
    )
    types = {word for line in lines if "Planeswalker" not in line for word in line.split()}
    return types | {t for t, n in tokens.items() if n >= _SHARED_BY and " " not in t} | {"Planeswalker"}


def _reminders(corpus: Corpus, names: _NameSwaps, keywords: Set[str]) -> dict[str, str]:
    """Each keyword's commonest reminder, after the shortest words that it is found to explain."""
    heads = defaultdict[str, dict[str, list[str]]](dict)
    for card in corpus.cards:
        own = keywords & {keyword.lower() for keyword in card.keywords}
        for line in card.text.split("\n") if own else ():
            if line.endswith(")"):
                rules, _, reminder = names.text(line[:-1], card).partition(" (")
                head = rules.rstrip(".").rpartition(". ")[2]
                used = [keyword for keyword in own if f" {keyword}" in f" {head.lower()}"]
                used = [keyword for keyword in used if sum(keyword in other for other in used) == 1]
                if reminder and len(used) == 1:
                    heads[used[0]].setdefault(reminder, []).append(head)
    meanings = {}
    for keyword, found in heads.items():
        # Within a longer sentence, a reminder may be for something else.
        leading = {r: hs for r, hs in found.items() if any(h.lower().startswith(keyword) for h in hs)}
        if sure := leading or {r: hs for r, hs in found.items() if len(hs) >= _SHARED_BY}:
            reminder = min(sure, key=lambda each: (-len(sure[each]), each))
            meanings[keyword] = f"{min(sorted(sure[reminder]), key=len)}: {reminder}"
    return meanings


def _parts(card: Card) -> list[str]:
    return [*card.name.split(" // "), *(face.name for face in card.faces)]


def _short_names(face: Face) -> list[str]:
    """What a legend is called in its own text: the part before any comma, or the first word."""
    if "Legendary" not in face.type_line:
        return []
    return [face.name.partition(",")[0], *(w for w in _WORD.findall(face.name)[:1] if w != "The")]
