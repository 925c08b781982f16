"""Translating sentences as they are: options, batching, the search, and the check for loops."""
