"""A standard vision transformer, reduced to what inference needs.

The affine part of each layer norm, the attention's scale and the layer scales are
folded into the linear layers beside them. The residual stream stays in fp32. For pooled
features the last block computes the class token alone.
`python -m benchmarks.choices backbone` measures the gain.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...compute.int8 import is_faithful
from ..folded import Attention, Tensors, in_precision, linear
from .backbone import Backbone, BackboneSpec, sample_pixels

LAYERS = ("query", "key_value", "project", "expand", "contract")


class FoldedViT(nn.Module):
    """Takes and gives what the Backbone that it was folded from does."""

    mean: Tensor
    std: Tensor
    offset: Tensor
    """[tokens, width]: what the first block gets when every normalised pixel is 0."""
    norm_weight: Tensor
    norm_bias: Tensor

    def __init__(self, tensors: Mapping[str, Tensor], spec: BackboneSpec) -> None:
        super().__init__()
        self.with_tokens = spec.tokens > 0
        self.early_block = spec.early_block if spec.early_width else None
        depth, heads, self.patch, self.prefix = tensors["sizes"].tolist()
        self.eps = float(tensors["eps"])
        for name in ("mean", "std", "offset", "norm_weight", "norm_bias"):
            self.register_buffer(name, tensors[name])
        self.embed = linear(tensors, "embed")
        self.blocks = nn.ModuleList(
            nn.ModuleDict({name: linear(tensors, f"{i}.{name}") for name in LAYERS})
            for i in range(depth)
        )
        self.attention = Attention(heads)

    def forward(self, pixels: Tensor) -> Tensor:
        images = (pixels - self.mean) / self.std
        patches = images.unfold(2, self.patch, self.patch).unfold(
            3, self.patch, self.patch
        )
        patches = patches.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
        x = functional.pad(self.embed(patches), (0, 0, self.prefix, 0)) + self.offset
        early = []
        for index, block in enumerate(self.blocks):
            is_last = index == len(self.blocks) - 1
            x = self._block(block, x, is_last and not self.with_tokens)
            if index == self.early_block:
                early.append(x[:, self.prefix :].mean(1))
        x = functional.layer_norm(
            x, x.shape[-1:], self.norm_weight, self.norm_bias, self.eps
        )
        if self.with_tokens:
            return torch.cat([x[:, :1], x[:, self.prefix :]], dim=1)
        return torch.cat([x[:, 0], *early], dim=1)

    def _block(self, block: Any, x: Tensor, class_token_only: bool) -> Tensor:
        normed = self._standardise(x)
        key, value = block["key_value"](normed).chunk(2, 2)
        if class_token_only:
            x, normed = x[:, :1], normed[:, :1]
        x = x + block["project"](self.attention(block["query"](normed), key, value))
        hidden = functional.gelu(block["expand"](self._standardise(x)))
        return x.add_(block["contract"](hidden))

    def _standardise(self, x: Tensor) -> Tensor:
        x = functional.layer_norm(x, x.shape[-1:], eps=self.eps)
        return x.to(self.embed.get_buffer("weight").dtype)


@torch.no_grad()
def fold_vit(backbone: Backbone, precision: torch.dtype) -> Tensors | None:
    """The tensors of a FoldedViT, or None if it would compute another function."""
    spec = backbone.spec
    # timm has many variants of the ViT. Comparing outputs rules out all the others,
    # those of later releases too, where a list of their options would go stale.
    try:
        tensors = _fold(backbone)
        pixels = sample_pixels(spec.preprocessing.size)
        folded = FoldedViT(tensors, spec)(pixels)
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return None
    exact = backbone(pixels)
    if folded.shape != exact.shape or not (folded - exact).norm() < 1e-4 * exact.norm():
        return None
    rounded = in_precision(tensors, precision)
    if precision == torch.int8 and not is_faithful(
        FoldedViT(rounded, spec)(pixels), exact
    ):
        return tensors
    return rounded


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
