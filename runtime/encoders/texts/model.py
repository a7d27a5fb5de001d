"""A sentence-transformers model, and the record that identifies it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....compiler.errors import HiergenError
from ...compute.device import (
    choose_device,
    choose_precision,
    is_out_of_memory,
    mixed_precision,
)
from ...compute.torch_state import seeded
from ..protocol import hash_weights

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# No tokenizer makes so few tokens of so many characters, and it would read them all.
CHARACTERS_A_TOKEN = 20


@dataclass(frozen=True)
class SentenceSpec:
    """Everything that decides a text's features."""

    name: str
    weight_hash: str
    width: int
    max_tokens: int
    prompt: str
    """What the model itself puts before each text."""


class SentenceModel:
    """Loaded by its name on the Hugging Face Hub, or from a folder."""

    def __init__(self, name: str) -> None:
        folder = Path(name).expanduser()
        self.name = str(folder.resolve()) if folder.is_dir() else name
        self.library = _load(self.name)
        # The library's tokenizer changes its own settings at each call.
        self._lock = threading.Lock()
        self._batch_size = 0

    @cached_property
    def spec(self) -> SentenceSpec:
        library = self.library
        return SentenceSpec(
            self.name,
            hash_weights(library.state_dict()),
            library.encode(["a"], show_progress_bar=False).shape[1],
            int(min(library.max_seq_length or 512, 8192)),
            library.prompts.get(library.default_prompt_name) or "",
        )

    @cached_property
    def tokenizer(self) -> Any:
        """A copy of the model's own, which cuts texts short as the model does."""
        from tokenizers import Tokenizer

        own = self.library.tokenizer
        tokenizer = Tokenizer.from_str(getattr(own, "backend_tokenizer", own).to_str())
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.spec.max_tokens)
        return tokenizer

    def tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        prompted = [self.spec.prompt + text for text in self._cut(texts)]
        found = self.tokenizer.encode_batch_fast(prompted)
        return [np.array(one.ids, np.int32) for one in found]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A device that is too full for a batch gets ever smaller ones."""
        device, texts = choose_device(), self._cut(texts)
        with self._lock, mixed_precision(device, choose_precision(device)):
            self._batch_size = self._batch_size or (32 if device.type == "cpu" else 512)
            while True:
                try:
                    return (
                        self.library.encode(
                            texts,
                            batch_size=self._batch_size,
                            show_progress_bar=False,
                            device=str(device),
                            convert_to_tensor=True,
                        )
                        .float()
                        .cpu()
                        .numpy()
                    )
                except RuntimeError as error:
                    if self._batch_size == 1 or not is_out_of_memory(error):
                        raise
                self._batch_size //= 2

    def _cut(self, texts: Sequence[str]) -> list[str]:
        most = CHARACTERS_A_TOKEN * self.spec.max_tokens
        return [text.strip()[:most] for text in texts]


class FromTokenIds(nn.Module):
    """[batch, tokens] -> [batch, width]. Rows are filled up with the id `padding`."""

    def __init__(self, library: nn.Module, padding: int, prompt_tokens: int) -> None:
        super().__init__()
        self.library, self.padding, self.prompt_tokens = library, padding, prompt_tokens

    def forward(self, ids: Tensor) -> Tensor:
        mask = (ids != self.padding).long()
        inputs: dict[str, Any] = {"input_ids": ids * mask, "attention_mask": mask}
        for step in self.library.children():
            # The library's own way to leave the prompt out cannot be traced.
            if not getattr(step, "include_prompt", True):
                places = torch.arange(ids.shape[1], device=ids.device)
                inputs["attention_mask"] = mask * (places >= self.prompt_tokens)
            inputs = step(inputs)
        return inputs["sentence_embedding"]


def _load(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    name, _, revision = (
        (model, "", "") if Path(model).is_dir() else model.partition("@")
    )
    load = partial(SentenceTransformer, name, device="cpu", revision=revision or None)
    # What is on this machine is used without the network.
    with seeded(0), without_progress_bars():
        with suppress(Exception):
            return load(local_files_only=True).float().eval()
        try:
            return load().float().eval()
        except Exception as error:  # Each part of a model has errors of its own.
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise HiergenError(
                f"{model} cannot be loaded as a sentence encoder: {reason}. Check the "
                f"name, or choose another, such as {DEFAULT_MODEL}."
            ) from error


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """transformers draws one for reading the weights, even into a log."""
    from transformers.utils import logging

    was_on = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if was_on:
            logging.enable_progress_bar()
