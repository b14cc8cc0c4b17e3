# The budget and the answer format, and nothing on how to search. Its templates are those of common.yaml.
