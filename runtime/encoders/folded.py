"""What the folded transformers share: their layers, and their files in the cache.

A folded model is a few tensors. It loads without the library that it came from, whose
import takes longer than a small job. Linear layers have a dot in their tensors' names.
"""

import zlib
from collections.abc import Mapping
from contextlib import suppress

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from ...compiler.errors import HiergenError
from ...compiler.files import replacing
from ..compute.int8 import Int8Linear, is_worth_quantizing, quantize
from .cache import backbone_path, evict_backbones

Tensors = dict[str, Tensor]


class Linear(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in ("weight", "bias"):
            self.register_buffer(name, tensors[name])

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype).contiguous()
        return functional.linear(x, self.weight, self.bias)


def linear(tensors: Mapping[str, Tensor], name: str) -> nn.Module:
    own = {
        key.removeprefix(f"{name}."): tensor
        for key, tensor in tensors.items()
        if key.startswith(f"{name}.")
    }
    return Linear(own) if "weight" in own else Int8Linear(own)


def in_precision(tensors: Tensors, precision: torch.dtype) -> Tensors:
    """Only linear layers leave fp32, and for int8 only those of numbered blocks."""
    if precision != torch.int8:
        return {k: v.to(precision) if "." in k else v for k, v in tensors.items()}
    changed = dict(tensors)
    for key, weight in tensors.items():
        layer, _, part = key.rpartition(".")
        if part == "weight" and key[0].isdigit() and is_worth_quantizing(weight):
            parts = quantize(changed.pop(key), changed.pop(f"{layer}.bias"))
            changed |= {f"{layer}.{name}": value for name, value in parts.items()}
    return changed


class Attention(nn.Module):
    """Each argument is [batch, tokens, width], and the query is already scaled."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads, self.fused_attn = heads, True

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (query, key, value)
        )
        if self.fused_attn or mask is not None:
            mixed = functional.scaled_dot_product_attention(
                query, key, value, mask, scale=1
            )
        else:
            mixed = (query @ key.mT).softmax(dim=-1) @ value
        return mixed.transpose(1, 2).flatten(2)


def read_folded(identity: object) -> Tensors | None:
    with suppress(OSError, SafetensorError, KeyError):
        tensors = load_file(backbone_path(identity).with_suffix(".safetensors"))
        if tensors.pop("checksum").equal(_checksum(tensors)):
            return tensors
    return None


def keep_folded(identity: object, tensors: Tensors) -> None:
    whole = {name: tensor.contiguous() for name, tensor in tensors.items()}
    path = backbone_path(identity).with_suffix(".safetensors")
    with suppress(HiergenError), replacing(path) as scratch:
        scratch.write_bytes(save(whole | {"checksum": _checksum(whole)}))
    evict_backbones()


def _checksum(tensors: Tensors) -> Tensor:
    contents = (tensors[name].reshape(-1).view(torch.uint8) for name in sorted(tensors))
    return torch.tensor([zlib.crc32(content.numpy().data) for content in contents])
