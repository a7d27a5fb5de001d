"""Embed short texts with a BERT sentence encoder, on torch's own transformer layers."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ..compiler.errors import HiergenError
from .weights import hub_file

FILES = ("config.json", "tokenizer.json", "model.safetensors")
BATCH, MOST_TOKENS = 256, 64
# What BERT calls each part of an nn.TransformerEncoderLayer.
PARTS = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


class SentenceEncoder:
    """`model` is a name on the Hugging Face Hub, or a folder that holds FILES."""

    def __init__(self, model: str) -> None:
        from tokenizers import Tokenizer

        folder = Path(model)
        paths = [
            folder / f if folder.is_dir() else hub_file(model, (f,)) for f in FILES
        ]
        try:
            self._config, vocabulary = (json.loads(p.read_bytes()) for p in paths[:2])
            if self._config["model_type"] != "bert":
                raise ValueError(f"its type is {self._config['model_type']}")
            saved = load_file(paths[2]).items()
            self._weights = {k.removeprefix("bert."): w.float() for k, w in saved}
            self._layers = list(
                map(self._layer, range(self._config["num_hidden_layers"]))
            )
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise HiergenError(
                f"{model} is not a BERT sentence encoder with the files "
                f"{', '.join(FILES)}: {error}. Give --label-vectors another model, or "
                "a GloVe text file."
            ) from error
        tokenizer: Any = Tokenizer.from_str(json.dumps(vocabulary | {"padding": None}))
        # Version 1 adds this step, but transformers keeps many users on version 0.
        self._tokenizer = getattr(tokenizer, "compile", lambda: tokenizer)()

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width]: the mean over tokens, or NaN where no token is known."""
        encodings = self._tokenizer.encode_batch(list(texts))
        tokens = [encoding.ids[:MOST_TOKENS] for encoding in encodings]
        vectors = np.full((len(texts), self._config["hidden_size"]), np.nan, "f4")
        by_length: dict[int, list[int]] = {}
        for row, ids in enumerate(tokens):
            if self._tokenizer.decode(ids, skip_special_tokens=True):
                by_length.setdefault(len(ids), []).append(row)
        # Texts of one length need no padding.
        for rows in by_length.values():
            for first in range(0, len(rows), BATCH):
                batch = rows[first : first + BATCH]
                hidden = self._embed(torch.tensor([tokens[row] for row in batch]))
                for layer in self._layers:
                    hidden = layer(hidden)
                vectors[batch] = hidden.mean(1).numpy()
        return vectors

    def _embed(self, tokens: Tensor) -> Tensor:
        def part(name: str) -> Tensor:
            return self._weights[f"embeddings.{name}"]

        summed = (
            part("word_embeddings.weight")[tokens]
            + part("position_embeddings.weight")[: tokens.shape[1]]
            + part("token_type_embeddings.weight")[0]
        )
        norm = part("LayerNorm.weight"), part("LayerNorm.bias")
        epsilon = self._config["layer_norm_eps"]
        return functional.layer_norm(summed, summed.shape[-1:], *norm, epsilon)

    def _layer(self, number: int) -> nn.Module:
        config, state = self._config, {}
        layer = nn.TransformerEncoderLayer(
            config["hidden_size"],
            config["num_attention_heads"],
            config["intermediate_size"],
            activation="gelu",
            layer_norm_eps=config["layer_norm_eps"],
            batch_first=True,
            device="meta",
        )
        for kind in ("weight", "bias"):
            key = f"encoder.layer.{number}.{{}}.{kind}".format
            for ours, theirs in PARTS.items():
                state[f"{ours}.{kind}"] = self._weights[key(theirs)]
            projections = (f"attention.self.{p}" for p in ("query", "key", "value"))
            fused = torch.cat([self._weights[key(name)] for name in projections])
            state[f"self_attn.in_proj_{kind}"] = fused
        layer.load_state_dict(state, assign=True)
        return layer.eval()
