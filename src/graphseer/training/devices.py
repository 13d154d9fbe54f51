"""Choosing the device, and the precision of matrix products on it."""

import torch

from graphseer.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """A GPU if CUDA offers one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Use the device 'cpu' or 'auto'.")
    # Having once freed a block this large, glibc keeps smaller ones for reuse. Otherwise it
    # returns each layer's tensors to the system and faults them in again, at a tenth of the time.
    torch.empty(31 << 20, dtype=torch.uint8)
    return torch.device(name)


def compute_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """bf16 where the hardware has it, unless `precision` is "fp32" or "bf16"."""
    if precision not in ("auto", "fp32", "bf16"):
        raise InputError(f"Precision must be auto, fp32 or bf16, not {precision!r}.")
    reduced = _has_bf16(device) if precision == "auto" else precision == "bf16"
    return torch.bfloat16 if reduced else torch.float32


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # The first check follows ATEN_CPU_CAPABILITY, by which users hold torch to AVX2.
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and bool(
        torch.cpu.get_capabilities().get("avx512_bf16")
    )
