"""Hugging Face's Trainer, fed by Headrace's datasets."""

try:
    import accelerate  # noqa: F401
    import transformers  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"headrace.huggingface needs the package {error.name}: pip install 'headrace[huggingface]'",
        name=error.name,
    ) from error

from headrace.huggingface._trainer import Trainer

__all__ = ["Trainer"]
