"""A second domain, written as a user would: recipes, with a corpus, metrics, a rubric and a section of their own."""

from collections import Counter

from cuelab.sim import Metric, Rubric, Scorer, Section, Task, TaskSet
from cuelab.toolsets.corpus import Corpus, Entry

RECIPES = {
    "Leek Soup": "Simmer leeks and potatoes in stock.",
    "Leek Tart": "Bake leeks, eggs and walnuts in pastry.",
    "Plum Crumble": "Bake plums under oats and walnuts.",
    "Plum Jam": "Boil plums with sugar.",
    "Bean Stew": "Simmer beans with tomatoes and thyme.",
    "Bean Salad": "Toss beans with walnuts and mint.",
}


class Recipes(Corpus):
    def __init__(self):
        super().__init__([Entry(f"r{n}", title, text) for n, (title, text) in enumerate(RECIPES.items())])


class Suppers(TaskSet):
    uses_corpus = True

    def __init__(self):
        self.tasks = [
            Task(f"{food}-{meal}", f"{food} {meal}", answer_format="names")
            for food in ("leeks", "plums", "beans")
            for meal in ("lunch", "supper")
        ]


class Appetising(Rubric):
    name, metric, top = "appetising", "appeal", 4
    scale = "0 dreary to 4 irresistible"
    instructions = 'Rate the menu from 0 to 4. Answer with JSON: {"grade": N}'


class MenuScorer(Scorer):
    metrics = {
        "allergens": Metric("dishes with walnuts", unit="number", better="lower"),
        "served": Metric("some dish was named", headline=True),
        "appeal": Metric("how good the menu sounds"),
    }
    rubrics = [Appetising()]

    def __init__(self, corpus):
        self.titles = [entry.title for entry in corpus.entries]

    def picks(self, task, answer):
        return [title for title in self.titles if title in answer]

    def score(self, task, outcome):
        nuts = sum("walnuts" in RECIPES[title] for title in outcome.picks)
        return {"allergens": nuts, "served": bool(outcome.picks)}

    def sections(self, study):
        dishes = Counter(episode.arm for episode in study.episodes() for _ in episode.outcome.picks)
        arms = list(study.results.levels.index)
        return [
            Section("Dishes", arms, {"named": [str(dishes[arm]) for arm in arms]}, ["Nuts & <b>all</b>."])
        ]
