import pytest

from cuelab.sim.scoring.expected import expectation, meets


@pytest.mark.parametrize(
    ("expected", "answer", "verdict"),
    [
        ({"exact": "Paris"}, "Let me see.\n**Answer:** paris.", True),
        ({"exact": ["Paris", "Lyon"]}, "Lyon", True),
        ({"exact": "Paris"}, "Not Paris", False),
        ({"exact": "Paris"}, 'The answer is "Paris".', True),
        ({"contains": 42}, "It is 42.", True),
        ({"contains": 42}, "It is 142 or 42.5", False),
        ({"contains": "caf"}, "café", False),
        ({"contains": "да"}, "никогда", False),
        ({"contains": "東京"}, "答えは東京です", True),
        ({"contains": "42"}, "答えは42です", True),
        ({"contains": ".5"}, "It is 5", False),
        ({"contains": ["a b", "c"]}, "A\n b, but not the other", False),
        ({"regex": r"(?i)^yes\b"}, "Yes, it is.", True),
        ({"numeric": 1234.5}, "Of 3 options, it is $1,234.50.", True),
        ({"numeric": -3}, "It fell to −3", True),
        ({"numeric": 5}, "Days 3-5", True),
        ({"numeric": "1,5"}, "Es sind 1,5", True),
        ({"numeric": 3.14, "tolerance": 0.01}, "3.1416", True),
        ({"numeric": 3.14, "tolerance": 0.01}, "3.15", True),
        ({"numeric": 3.14}, "3.1416", False),
        ({"numeric": 0}, "No idea.", False),
        ({"tools": "look; count"}, "", False),
        ({"tools": "find/look", "contains": "x"}, "x", True),
        ({"tools": "none"}, "", False),
        ({"rubric": "Is polite."}, "Hello.", None),
    ],
)
def test_an_answer_meets_what_is_expected(expected, answer, verdict):
    assert meets(expectation(expected, "contains"), answer, {"look"}) is verdict
