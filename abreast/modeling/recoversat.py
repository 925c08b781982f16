"""The translator with segments."""

from pathlib import Path
from typing import Any, Self

from .config import AbreastConfig
from .model import AbreastForTranslation
from .search_settings import check_count
from .segments_setup import attach_bundled, load_segments, require_segments, save_segments


class RecoverSATForTranslation(AbreastForTranslation):
    """Writes up to `config.num_segments` segments of a translation at once (Ran, Lin, Li and Zhou, ACL 2020)."""

    def __init__(self, config: AbreastConfig) -> None:
        check_count("num_segments", config.num_segments)
        super().__init__(config)

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | Path,
        *args: Any,
        num_segments: int | None = None,
        addon: str | Path | None = None,
        bundled: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Takes its segments from `addon`, or the checkpoint, or else, with `bundled`, any that ship for its weights.

        A model that finds none must go through `RecoverSATTrainer` before it can use more than one segment.
        """
        if num_segments is not None:
            check_count("num_segments", num_segments)
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if addon is not None:
            load_segments(model, addon)
        if num_segments is not None:
            model.config.num_segments = num_segments
        if bundled:
            attach_bundled(model)
        if model.segments is not None:
            require_segments(model, model.config.num_segments)
        return loaded

    def save_addon(self, path: str | Path) -> None:
        """Saves what training added to a frozen base, for `from_pretrained(base, addon=path)`."""
        save_segments(self, path)
