"""Tells the CUDA errors after which every further call of the process fails."""

import torch

# PyTorch before 2.8 raises a plain RuntimeError, which only the probe can tell.
_DEVICE_ERROR = getattr(torch, "AcceleratorError", ())


def has_lost_device(error: BaseException, device: torch.device) -> bool:
    """An illegal access or an ECC error may surface as any library's exception, so this also asks
    the device, with a call that does not wait for it."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        if isinstance(cause, _DEVICE_ERROR):
            return True
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__
    if device.type == "cuda" and torch.cuda.is_initialized():  # type: ignore[no-untyped-call, unused-ignore]
        try:
            torch.cuda.current_stream(device).query()
        except RuntimeError:
            return True
    return False
