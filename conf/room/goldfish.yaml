# What the hosted models get under tasks=goldfish: a turn of a game takes long thinking.
max_tokens: 32000
