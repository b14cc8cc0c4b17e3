"""From checked jobs to arms: what each is made of, and what makes it that arm."""
