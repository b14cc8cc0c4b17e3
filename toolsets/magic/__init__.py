"""Magic: The Gathering as a corpus and as tools. Nothing general imports this."""
