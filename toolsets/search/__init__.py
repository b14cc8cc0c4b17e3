"""The search toolset and its engines."""
