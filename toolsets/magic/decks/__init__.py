"""Decklists: reading them, generating them and checking them against the Commander rules."""
