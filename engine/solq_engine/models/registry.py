"""The model families that the engine runs."""

from importlib import import_module

from solq_engine.errors import StartError
from solq_engine.models.architecture import Architecture, Unsupported
from solq_engine.models.config import Config

# The key is config.json's `model_type`, and the value is the family's name. The module of that
# name, in lower case and with `_` for a dot, defines `read(config) -> Architecture`.
FAMILIES = {
    "llama": "Llama",
    "mistral": "Mistral",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "smollm3": "SmolLM3",
    "gemma3_text": "Gemma3",
    "gemma3": "Gemma3",
    "phi3": "Phi3",
    "granite": "Granite",
    "granitemoehybrid": "Granite",
    "granitemoe": "GraniteMoE",
    "qwen3_moe": "Qwen3MoE",
    "qwen3_5_text": "Qwen3.5",
    "qwen3_5": "Qwen3.5",
    "qwen3_5_moe_text": "Qwen3.5",
    "qwen3_5_moe": "Qwen3.5",
    "gemma4_text": "Gemma4",
    "gemma4": "Gemma4",
    "gemma4_unified_text": "Gemma4",
    "gemma4_unified": "Gemma4",
    "ministral3": "Ministral3",
    "mistral3": "Ministral3",
}
# These only embed.
ENCODERS = {"bert": "BERT", "roberta": "RoBERTa", "xlm-roberta": "RoBERTa"}
# Families name their number of experts in these ways.
EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
WITH_EXPERTS = ("GraniteMoE", "Qwen3MoE", "Qwen3.5", "Gemma4")


def read_architecture(config: Config, max_context: int | None = None) -> Architecture:
    """`max_context` is the setting of that name, by which LongRoPE chooses its frequencies."""
    text = config.get("text_config")
    fields = config | text if isinstance(text, dict) else config
    model_type = config.get("model_type")
    family = (FAMILIES | ENCODERS).get(str(model_type))
    if family not in WITH_EXPERTS and any(fields.get(name) for name in EXPERT_COUNTS):
        names = ", ".join(WITH_EXPERTS)
        raise Unsupported(f"A mixture of experts is not supported, except in {names}.")
    fp8_block(config)
    if family is None:
        names = ", ".join(dict.fromkeys((FAMILIES | ENCODERS).values()))
        raise Unsupported(f"The architecture {model_type!r} is not supported, only {names}.")
    module = import_module(f"{__package__}.{family.lower().replace('.', '_')}")
    try:
        architecture: Architecture = module.read(config | {"max_context": max_context})
    except KeyError as missing:
        raise StartError(f"The model's config.json lacks the field {missing}.") from None
    except (AttributeError, TypeError, ValueError, ZeroDivisionError) as error:
        raise StartError(f"The model's config.json has an invalid value: {error}.") from error
    return architecture


def fp8_block(config: Config) -> tuple[int, int] | None:
    """The rows and columns of FP8 weights that share a scale, if not all do.

    Raises `Unsupported` for any other quantization.
    """
    text = config.get("text_config")
    places = (config, text if isinstance(text, dict) else {})
    names = ("quantization_config", "quantization")  # MLX writes the shorter one.
    match next((place[name] for place in places for name in names if place.get(name)), None):
        case None:
            return None
        case {"quant_method": "fp8", "weight_block_size": [int(rows), int(columns)]}:
            return rows, columns
        case {"quant_method": "fp8"}:
            return None
    raise Unsupported("Quantized checkpoints are not supported, except with the method `fp8`.")
