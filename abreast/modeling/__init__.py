"""The encoder-decoder core, its optional parts and its searches."""
