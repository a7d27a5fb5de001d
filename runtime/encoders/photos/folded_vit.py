"""A standard vision transformer, reduced to what inference needs.

The affine part of each layer norm, the attention's scale and the layer scales are
folded into the linear layers beside them. The residual stream stays in fp32. For pooled
features the last block computes the class token alone. The result is a few tensors,
which load from the cache without importing timm, and that halves the start-up time.
`python -m benchmarks.choices backbone` measures both gains.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import Backbone

LAYERS = ("query", "key_value", "project", "expand", "contract")


class FoldedViT(nn.Module):
    """Takes and gives what the Backbone that it was folded from does."""

    mean: Tensor
    std: Tensor
    offset: Tensor
    """[tokens, width]: what the first block gets when every normalised pixel is 0."""
    norm_weight: Tensor
    norm_bias: Tensor

    def __init__(self, tensors: Mapping[str, Tensor], with_tokens: bool) -> None:
        super().__init__()
        self.with_tokens = with_tokens
        depth, self.heads, self.patch, self.prefix = tensors["sizes"].tolist()
        self.eps = float(tensors["eps"])
        for name in ("mean", "std", "offset", "norm_weight", "norm_bias"):
            self.register_buffer(name, tensors[name])
        self.embed = _Linear(tensors, "embed")
        self.blocks = nn.ModuleList(
            nn.ModuleDict({name: _Linear(tensors, f"{i}.{name}") for name in LAYERS})
            for i in range(depth)
        )
        self.fused_attn = True

    def forward(self, pixels: Tensor) -> Tensor:
        images = (pixels - self.mean) / self.std
        patches = images.unfold(2, self.patch, self.patch).unfold(
            3, self.patch, self.patch
        )
        patches = patches.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
        x = functional.pad(self.embed(patches), (0, 0, self.prefix, 0)) + self.offset
        for index, block in enumerate(self.blocks):
            x = self._block(
                block, x, index == len(self.blocks) - 1 and not self.with_tokens
            )
        x = functional.layer_norm(
            x, x.shape[-1:], self.norm_weight, self.norm_bias, self.eps
        )
        if self.with_tokens:
            return torch.cat([x[:, :1], x[:, self.prefix :]], dim=1)
        return x[:, 0]

    def _block(self, block: Any, x: Tensor, class_token_only: bool) -> Tensor:
        normed = self._standardise(x)
        key, value = self._by_head(block["key_value"](normed), 2)
        if class_token_only:
            x, normed = x[:, :1], normed[:, :1]
        (query,) = self._by_head(block["query"](normed), 1)
        if self.fused_attn:
            mixed = functional.scaled_dot_product_attention(query, key, value, scale=1)
        else:
            mixed = (query @ key.mT).softmax(dim=-1) @ value
        x = x + block["project"](mixed.transpose(1, 2).flatten(2))
        hidden = functional.gelu(block["expand"](self._standardise(x)))
        return x.add_(block["contract"](hidden))

    def _standardise(self, x: Tensor) -> Tensor:
        x = functional.layer_norm(x, x.shape[-1:], eps=self.eps)
        return x.to(self.embed.weight.dtype)

    def _by_head(self, x: Tensor, parts: int) -> tuple[Tensor, ...]:
        """[batch, tokens, parts x width] -> each part as [batch, heads, tokens, -1]."""
        return x.unflatten(2, (parts, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()


class _Linear(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, tensors: Mapping[str, Tensor], name: str) -> None:
        super().__init__()
        self.register_buffer("weight", tensors[f"{name}.weight"])
        self.register_buffer("bias", tensors[f"{name}.bias"])

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype).contiguous()
        return functional.linear(x, self.weight, self.bias)


@torch.no_grad()
def fold_vit(backbone: Backbone, precision: torch.dtype) -> dict[str, Tensor] | None:
    """The tensors of a FoldedViT, or None if it would compute another function."""
    size = backbone.spec.preprocessing.size
    pixels = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    # timm has many variants of the ViT. Comparing outputs rules out all the others,
    # those of later releases too, where a list of their options would go stale.
    try:
        tensors = _fold(backbone)
        folded = FoldedViT(tensors, backbone.with_tokens)(pixels)
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return None
    exact = backbone(pixels)
    if folded.shape != exact.shape or not (folded - exact).norm() < 1e-4 * exact.norm():
        return None
    return {
        name: (tensor.to(precision) if "." in name else tensor).contiguous()
        for name, tensor in tensors.items()
    }


def _fold(backbone: Backbone) -> dict[str, Tensor]:
    model = backbone.model
    blank = torch.zeros(1, 3, *backbone.spec.preprocessing.size)
    embed, heads = model.patch_embed.proj, model.blocks[0].attn.num_heads
    sizes = [len(model.blocks), heads, embed.stride[0], model.num_prefix_tokens]
    tensors = {
        "sizes": torch.tensor(sizes),
        "eps": torch.tensor(model.norm.eps, dtype=torch.float64),
        "mean": backbone.mean,
        "std": backbone.std,
        "offset": model._pos_embed(model.patch_embed(blank))[0],
        "norm_weight": model.norm.weight.detach(),
        "norm_bias": model.norm.bias.detach(),
        "embed.weight": embed.weight.detach().flatten(1),
        "embed.bias": torch.zeros(embed.out_channels),
    }
    for index, block in enumerate(model.blocks):
        weight, bias = _after_norm(block.norm1, block.attn.qkv)
        width, scale = len(weight) // 3, block.attn.scale
        # The keys' bias shifts a query's scores alike, and only costs them precision.
        bias[width : 2 * width] = 0
        layers = (
            (weight[:width] * scale, bias[:width] * scale),
            (weight[width:].clone(), bias[width:].clone()),
            _before_scale(block.attn.proj, block.ls1),
            _after_norm(block.norm2, block.mlp.fc1),
            _before_scale(block.mlp.fc2, block.ls2),
        )
        for name, (weight, bias) in zip(LAYERS, layers, strict=True):
            tensors |= {f"{index}.{name}.weight": weight, f"{index}.{name}.bias": bias}
    return tensors


def _after_norm(norm: nn.LayerNorm, linear: nn.Linear) -> tuple[Tensor, Tensor]:
    return linear.weight * norm.weight, linear(norm.bias)


def _before_scale(linear: nn.Linear, scale: nn.Module) -> tuple[Tensor, Tensor]:
    factors = scale(torch.ones(linear.out_features))
    return linear.weight * factors[:, None], linear.bias * factors
