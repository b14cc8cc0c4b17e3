# As a paragraph of the system prompt.
place: system
