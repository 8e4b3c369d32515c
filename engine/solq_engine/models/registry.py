"""The model families that the engine runs."""

from importlib import import_module

from solq_engine.errors import StartError
from solq_engine.models.architecture import Architecture
from solq_engine.models.config import Config

# The key is config.json's `model_type`, and the value is the family's name. The module of that
# name, in lower case, defines `read(config) -> Architecture`.
FAMILIES = {
    "llama": "Llama",
    "mistral": "Mistral",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "smollm3": "SmolLM3",
}


def read_architecture(config: Config) -> Architecture:
    model_type = config.get("model_type")
    if (family := FAMILIES.get(str(model_type))) is None:
        names = ", ".join(dict.fromkeys(FAMILIES.values()))
        raise StartError(f"The architecture {model_type!r} is not supported. Use one of: {names}.")
    if config.get("quantization_config"):
        raise StartError("Quantized checkpoints are not supported. Use the original weights.")
    module = import_module(f"{__package__}.{family.lower()}")
    try:
        architecture: Architecture = module.read(config)
    except KeyError as missing:
        raise StartError(f"The model's config.json lacks the field {missing}.") from None
    except (TypeError, ZeroDivisionError) as error:
        raise StartError(f"The model's config.json has an invalid value: {error}.") from error
    return architecture
