"""Letters that a model wants to write but its vocabulary lacks. T5 writes "Österreich" as "<unk>sterreich"."""

import re

UNKNOWN = "\ufffd"

# For each language, the first rule that fits gives the letter. `_` stands for the unknown token.
_RULES = {
    "de": [
        (r"(?<![a-zäöüß])_(?=l(?!te)|f|st(?!h|u)|k|rt|d|se|z)", "Ö"),
        (r"(?<![a-zäöüß])_(?=[a-zß])", "Ä"),
    ],
    "fr": [
        (r"_(?=u[vfrdx]|il\b|ill|d[iè]|no|so|tus|tal)", "œ"),
        (r"(?<=[oa])_(?=l|n\b)|(?<=gu)_(?!\w)", "ë"),
        (r"(?<=[aeou])_", "ï"),
        (r"(?<!\w)_(?=a\b)", "Ç"),
        (r"(?<!\w)_(?=tre|tes)", "Ê"),
        (r"(?<!\w)_(?=g|m|n)", "Â"),
        (r"(?<!\S)_(?= \w)", "À"),
    ],
    "ro": [
        (r"(?<!\w)_(?=ar[aă]\b|ăr|in[etu]|el\b|elul|es|ig|ip|uic|eav|ev)", "Ţ"),
        (r"(?<!\w)_(?=sta\b|[șş]tia\b|la\b)", "Ă"),
        (r"(?<!\w)_(?=[a-zăâî])", "Ş"),
    ],
}
_PATTERNS = {
    language: [(re.compile(pattern.replace("_", UNKNOWN)), letter) for pattern, letter in rules]
    for language, rules in _RULES.items()
}


def spell_unknown(text: str, language: str | None) -> str:
    """Replaces each UNKNOWN mark by the letter that the language's spelling calls for, or else drops it."""
    for pattern, letter in _PATTERNS.get(language or "", ()):
        text = pattern.sub(letter, text)
    return re.sub(f" {UNKNOWN}+(?!\\w)|{UNKNOWN}", "", text).strip()
