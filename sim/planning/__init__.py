"""What a study would cost, and how large it must be. Nothing here calls a model or writes a record."""
