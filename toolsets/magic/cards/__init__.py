"""The cards: where they come from, how they are shown and how they are disguised."""
