"""The keyless agent: a keyword program, not a language model."""
