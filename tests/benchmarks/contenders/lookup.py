"""The one tool that every contender offers: 3 KB of text that differs for each query."""

DESCRIPTION = "Looks something up."


def lookup(query):
    return (f"{query} " + "x" * 59 + "\n") * (3000 // (len(query) + 61))
