"""Shows type checkers the four folders under their installed name."""
