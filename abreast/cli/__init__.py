"""The commands behind `abreast`, one module each."""
