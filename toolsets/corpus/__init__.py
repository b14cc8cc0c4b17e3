"""The cards: where they come from, how they are named and how they are shown."""
