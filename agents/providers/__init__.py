"""One adapter for each wire protocol, with batches and the sorting of failures."""
