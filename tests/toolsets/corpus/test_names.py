import pytest

from cuelab.toolsets.corpus.names import Names
from cuelab.toolsets.magic.cards.corpus import CardCorpus
from cuelab.toolsets.magic.cards.scryfall import parse_card

NAMES = Names(
    [
        *("Adept of Sparks // Ember Jolt", "Ember Jolt", "Ash // Cinder", "Ant Hill // Ash"),
        *("Dûl-Morén's Vault", "Æther Loom", "Kesh, the Warden", "+3 Flail", "3 Flail", "_____"),
    ]
)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("ember jolt", "Ember Jolt"),
        ("Adept of Sparks", "Adept of Sparks // Ember Jolt"),
        ("Ash", "Ash // Cinder"),
        ("cinder", "Ash // Cinder"),
        ("Ash/Cinder", "Ash // Cinder"),
        ("DUL MOREN’S VAULT", "Dûl-Morén's Vault"),
        ("Du\u0302l-More\u0301ns Vault", "Dûl-Morén's Vault"),
        ("Aether Loom", "Æther Loom"),
        ("  kesh the warden. ", "Kesh, the Warden"),
        ("+3 flail", "+3 Flail"),
        ("_____", "_____"),
        ("Ember Jolts", None),
        ("Kesh", None),
        ("...", None),
        ("", None),
    ],
)
def test_resolve(written, name):
    assert NAMES.resolve(written) == name


def test_near_names_put_the_closest_first():
    assert NAMES.near("Embr Jolt")[0] == "Ember Jolt"
    assert NAMES.near("Quuxzyq") == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_legal_card_beats_a_joke_card_of_its_name(order):
    records = [
        {"oracle_id": "joke", "name": "Twin"},
        {"oracle_id": "real", "name": "Twin", "legalities": {"commander": "legal"}},
    ]
    corpus = CardCorpus([parse_card(record) for record in records[::order]])
    assert [corpus.cards[corpus.find(written)].id for written in ("twin", "joke")] == ["real", "joke"]


def test_near_names_are_slips_or_parts_and_not_names_that_share_letters():
    names = Names(["Forest", "Orla, Fen Queen", "Ember Jolt"])
    assert names.near("Restore from Deck") == names.near("Queen of the Marsh") == names.near("") == []
    assert names.near("Orla") == names.near("fen queen") == ["Orla, Fen Queen"]
