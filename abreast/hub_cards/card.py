"""A translator's model card, from its config and what its trainer knows."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..tokenization.languages import identify

_TEMPLATE = Path(__file__).with_name("translator.md")
_STOCK_CARD = "This is the model card of a 🤗 transformers model that has been pushed on the Hub"


def _as_text(value: object) -> str:
    """Names come from users, and must not turn into markup."""
    return re.sub(r"[^\w .,+=/-]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"&#{ord(found[0])};", str(value))


def build_card(
    config: Any,
    name: str,
    *,
    languages: Sequence[str | None] = (),
    license: str | None = None,
    tags: Sequence[str] = (),
    dataset: str | None = None,
    settings: Mapping[str, object] | None = None,
    results: Mapping[str, float] | None = None,
) -> ModelCard:
    """`name` is what the usage example loads. `languages` are the source's and the target's."""
    segments, domains = config.segments or {}, config.domains or []
    source, target = languages if any(languages) else config.own_languages()
    base = config.base_model if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", config.base_model or "") else None
    rounded = {measure: round(value, 4) for measure, value in (results or {}).items()}
    where = dataset or "evaluation set"
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="translation",
        base_model=base,
        language=[identity[0] for code in (source, target) if code and (identity := identify(code))] or None,
        license=license,
        tags=[*dict.fromkeys(["abreast", *tags])],
        model_name=name,
        eval_results=[EvalResult("translation", where, where, *result) for result in rounded.items()] or None,
    )
    parts = [f"It translates {_as_text(source)} to {_as_text(target)}."] if source and target else []
    if segments:
        parts.append(f"It writes up to {segments['max_segments']} segments of a sentence at once (RecoverSAT).")
    if domains:
        names = ", ".join(map(_as_text, domains))
        parts.append(f'It has a transformation for each of these domains: {names}. Pass one as `domain`, or `"auto"`.')
    if config.alignment_head or config.supervised_attention:
        parts.append("It is trained to say which word became which: pass `return_alignment=True`.")
    options = {"model": name, "src_lang": source, "tgt_lang": target}
    arguments = ", ".join(["'translation'", *(f"{key}={value!r}" for key, value in options.items() if value)])
    call = f", num_segments={min(2, segments['max_segments'])}" if segments else ""
    call += ", domain='auto'" * bool(domains)
    return ModelCard.from_template(
        data,
        template_path=str(_TEMPLATE),
        title=_as_text(name),
        base=base,
        parts=parts,
        fence="`" * max(3, 1 + max(map(len, re.findall("`+", arguments)), default=0)),
        arguments=arguments,
        call_arguments=call,
        results={_as_text(measure): value for measure, value in rounded.items()},
        settings={_as_text(key): _as_text(value) for key, value in (settings or {}).items()},
        segmented=bool(segments),
        licence=license,
    )


def replace_blank_card(folder: str | Path, config: Any, name: str, languages: Sequence[str | None] = ()) -> None:
    """`push_to_hub` puts the repository's card in `folder`, or else a blank form. Only the form is replaced."""
    path = Path(folder, "README.md")
    card = ModelCard.load(path)
    if _STOCK_CARD in card.text:
        build_card(config, name, languages=languages, tags=card.data.tags or ()).save(path)
