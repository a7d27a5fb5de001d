"""A sentence encoder of BERT's family, reduced to what inference needs."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..folded import Attention, Tensors, linear

LAYERS = ("attend", "project", "expand", "contract")


class FoldedBert(nn.Module):
    """[batch, tokens] of ids, padded with -1, -> [batch, width]."""

    words: Tensor
    positions: Tensor
    norms: Tensor
    """[1 + 2 x depth, 2, width]: the weight and the bias of each layer norm."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        depth, heads, self.takes_mean, self.normalises = tensors["sizes"].tolist()
        self.eps, self.attention = float(tensors["eps"]), Attention(heads)
        for name in ("words", "positions", "norms"):
            self.register_buffer(name, tensors[name])
        self.blocks = nn.ModuleList(
            nn.ModuleList(linear(tensors, f"{index}.{name}") for name in LAYERS)
            for index in range(depth)
        )

    def forward(self, ids: Tensor, is_padded: bool = True) -> Tensor:
        is_token, norms = ids >= 0, iter(self.norms)
        mask = is_token[:, None, None] if is_padded else None

        def norm(x: Tensor) -> Tensor:
            weight, bias = next(norms)
            return functional.layer_norm(x, x.shape[-1:], weight, bias, self.eps)

        x = norm(self.words[ids] + self.positions[: ids.shape[1]])
        blocks: Any = self.blocks
        for attend, project, expand, contract in blocks:
            x = norm(x + project(self.attention(*attend(x).chunk(3, 2), mask)))
            x = norm(x + contract(functional.gelu(expand(x))))
        shares = is_token / is_token.sum(1, keepdim=True)
        x = (x * shares[..., None]).sum(1) if self.takes_mean else x[:, 0]
        return functional.normalize(x) if self.normalises else x


@torch.no_grad()
def fold_bert(library: Any, ids: Tensor, exact: Tensor) -> Tensors | None:
    """The tensors of a FoldedBert that gives the library's `exact` features for these
    ids, if there is one. Trying it rules out every variant, those to come too."""
    try:
        for tensors in _candidates(library[0].auto_model):
            found = FoldedBert(tensors)(ids)
            if (
                found.shape == exact.shape
                and (found - exact).norm() < 1e-4 * exact.norm()
            ):
                return tensors
    except (AttributeError, IndexError, RuntimeError, TypeError):
        pass
    return None


def _candidates(model: Any) -> Iterator[Tensors]:
    """One for each way of pooling."""
    embeddings, config = model.embeddings, model.config
    # RoBERTa counts its positions from the one after the padding's.
    first = getattr(embeddings, "padding_idx", -1) + 1
    tensors = {
        "eps": torch.tensor(config.layer_norm_eps, dtype=torch.float64),
        "words": embeddings.word_embeddings.weight,
        "positions": embeddings.position_embeddings.weight[first:]
        + embeddings.token_type_embeddings.weight[0],
    }
    norms, heads = [embeddings.LayerNorm], config.num_attention_heads
    for index, block in enumerate(model.encoder.layer):
        own, scale = block.attention.self, (config.hidden_size // heads) ** -0.5
        others = (
            block.attention.output.dense,
            block.intermediate.dense,
            block.output.dense,
        )
        for part in ("weight", "bias"):
            query, *rest = (getattr(x, part) for x in (own.query, own.key, own.value))
            values = (
                torch.cat((query * scale, *rest)),
                *(getattr(x, part) for x in others),
            )
            names = (f"{index}.{name}.{part}" for name in LAYERS)
            tensors |= dict(zip(names, values, strict=True))
        norms += block.attention.output.LayerNorm, block.output.LayerNorm
    tensors["norms"] = torch.stack([torch.stack((n.weight, n.bias)) for n in norms])
    tensors = {name: tensor.detach() for name, tensor in tensors.items()}
    for pooling in product((1, 0), repeat=2):
        yield tensors | {"sizes": torch.tensor([len(norms) // 2, heads, *pooling])}
