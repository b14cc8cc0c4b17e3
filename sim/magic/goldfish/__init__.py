"""Playing a deck alone."""
