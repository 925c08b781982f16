"""Opening checkpoints so that a damaged one is an error, never random weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedConfig

from .config import AbreastConfig
from .conversion import check_family

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")


def hub_options(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `from_pretrained` that say where a checkpoint's files are."""
    return {name: options[name] for name in _HUB_OPTIONS if options.get(name) is not None}


def load_config(name: str | Path, options: dict[str, Any]) -> PreTrainedConfig:
    """The checkpoint's config, ours or a stock one, given the arguments of `from_pretrained`."""
    config = options.get("config") or name
    if isinstance(config, PreTrainedConfig):
        return config
    settings, _ = PreTrainedConfig.get_config_dict(config, **hub_options(options))
    if not settings:
        raise OSError(f"{config} is not a checkpoint: it has no config.json.")
    if settings.get("model_type") == AbreastConfig.model_type:
        return AbreastConfig.from_dict(settings)
    trusted = bool(options.get("trust_remote_code"))
    return AutoConfig.from_pretrained(config, trust_remote_code=trusted, **hub_options(options))


def load_checked(load: Callable[..., Any], name: str | Path, *args: Any, **options: Any) -> Any:
    """Calls a `from_pretrained`, which by itself fills the gaps in a checkpoint with random numbers."""
    try:
        model, report = load(name, *args, **options | {"output_loading_info": True})
    except SafetensorError as error:
        raise OSError(f"The weights of {name} are damaged or cut short: {error}") from error
    if missing := sorted(report["missing_keys"]):
        raise OSError(f"The checkpoint {name} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return (model, report) if options.get("output_loading_info") else model


def load_stock(name: str | Path, *args: Any, **options: Any) -> Any:
    check_family(load_config(name, options))
    return load_checked(AutoModelForSeq2SeqLM.from_pretrained, name, *args, **options)
