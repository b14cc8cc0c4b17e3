"""What all three packages use: errors, files, hashing, the cache and secrets."""
