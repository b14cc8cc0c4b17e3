"""Magic: The Gathering as tasks, scorers, rubrics and report sections. Nothing general imports this."""
