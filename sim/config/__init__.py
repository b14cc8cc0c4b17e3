"""From command-line overrides to checked arms."""
