"""What the baseline knows of cards, decks and goldfish games."""
