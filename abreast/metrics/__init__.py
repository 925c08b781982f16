"""Measures of translations and alignments."""
