"""A sentence-transformers model, and the record that identifies it."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ...compute.device import (
    ShrinkingBatch,
    choose_device,
    choose_precision,
    mixed_precision,
    move_to,
)
from ...compute.int8 import is_faithful
from ...compute.prefetch import on_each_core
from ...compute.torch_state import seeded
from ..folded import Tensors, in_precision, keep_folded, read_folded
from ..hub import files_of_model, loading, quiet_transformers, with_revision
from ..protocol import hash_weights
from .folded_bert import FoldedBert, fold_bert

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# No tokenizer makes so few tokens of so many characters, and it would read them all.
CHARACTERS_A_TOKEN = 20
# A core is fastest while the activations of a batch fit its cache.
TOKENS_A_CORE = 768
# Texts that show up a copy of a model which does not do all that the model does.
SAMPLES = (
    "Smoked salmon",
    "a",
    "Wie spät ist es?",
    "",
    "Kettle, 1.7 l, in steel " * 3,
    "owl",
)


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
    """Loaded by its name on the Hugging Face Hub, or from a folder.

    A BERT is folded, and then needs no library. Any other model runs in its library.
    """

    spec: SentenceSpec
    tokenizer: Any
    """A copy of the model's own, which cuts texts short as the model does."""

    def __init__(self, name: str) -> None:
        from tokenizers import Tokenizer

        folder = Path(name).expanduser()
        self.name = str(folder.resolve()) if folder.is_dir() else name
        self._device = choose_device()
        self._batch = ShrinkingBatch(32 if self._device.type == "cpu" else 512)
        # The library's tokenizer changes its own settings at each call.
        self._lock = threading.Lock()
        precision = choose_precision(self._device, int8=True)
        if (stamp := self._stamp()) and (tensors := read_folded((stamp, precision))):
            spec, tokenizer = json.loads(tensors["notes"].numpy().tobytes())
            self.spec = SentenceSpec(**spec | {"name": self.name})
            self.tokenizer = Tokenizer.from_str(tokenizer)
        else:
            self._describe()
            tensors = self._fold(precision)
        self._folded = (
            move_to(FoldedBert(tensors), self._device, precision) if tensors else None
        )

    @cached_property
    def library(self) -> Any:
        return load_library(self.name)

    def tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        prompted = [self.spec.prompt + text for text in self._cut(texts)]
        found = self.tokenizer.encode_batch_fast(prompted)
        return [np.array(one.ids, np.int32) for one in found]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        if not self._folded:
            return self._batch.run(partial(self._by_library, texts))
        tokens, features = self.tokens(texts), torch.empty(len(texts), self.spec.width)
        lengths, model = np.array([*map(len, tokens)]), self._folded

        @torch.inference_mode()
        def encode(rows: np.ndarray) -> None:
            ids = _padded([tokens[row] for row in rows]).to(self._device)
            features[rows] = model(ids, np.ptp(lengths[rows]) > 0).cpu()

        def on_accelerator(size: int) -> None:
            for start in range(0, len(texts), size):
                encode(lengths.argsort(kind="stable")[start : start + size])

        if self._device.type == "cpu":
            list(on_each_core(encode, list(_of_equal_length(lengths))))
        else:
            self._batch.run(on_accelerator)
        return features.numpy()

    def _by_library(self, texts: Sequence[str], batch_size: int) -> np.ndarray:
        with self._lock, mixed_precision(self._device, choose_precision(self._device)):
            features = self.library.encode(
                self._cut(texts),
                batch_size=batch_size,
                show_progress_bar=False,
                device=str(self._device),
                convert_to_tensor=True,
            )
        return features.float().cpu().numpy()

    def _cut(self, texts: Sequence[str]) -> list[str]:
        most = CHARACTERS_A_TOKEN * self.spec.max_tokens
        return [text.strip()[:most] for text in texts]

    def _stamp(self) -> Sequence[object]:
        """What changes whenever the model's files do, if they are on this machine."""
        files = {path: path.stat() for path in files_of_model(self.name).values()}
        states = [
            (p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in files.items()
        ]
        return states and [version("sentence-transformers"), *states]

    def _describe(self) -> None:
        from tokenizers import Tokenizer

        library = self.library
        self.spec = SentenceSpec(
            self.name,
            hash_weights(library.state_dict()),
            library.encode(["a"], show_progress_bar=False).shape[1],
            int(min(library.max_seq_length or 512, 8192)),
            library.prompts.get(library.default_prompt_name) or "",
        )
        own = getattr(library.tokenizer, "backend_tokenizer", library.tokenizer)
        self.tokenizer = Tokenizer.from_str(own.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.spec.max_tokens)

    def _fold(self, precision: torch.dtype) -> Tensors | None:
        ids = _padded(self.tokens(SAMPLES))
        exact = torch.tensor(self.library.encode([*SAMPLES], show_progress_bar=False))
        if not (tensors := fold_bert(self.library, ids, exact)):
            return None
        rounded = in_precision(tensors, precision)
        if precision != torch.int8 or is_faithful(FoldedBert(rounded)(ids), exact):
            tensors = rounded
        notes = json.dumps([asdict(self.spec), self.tokenizer.to_str()]).encode()
        tensors["notes"] = torch.frombuffer(bytearray(notes), dtype=torch.uint8)
        if stamp := self._stamp():
            keep_folded((stamp, precision), tensors)
        return tensors


def _padded(tokens: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([*map(torch.from_numpy, tokens)], True, -1).long()


def _of_equal_length(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Batches with no padding, which would cost time and change the rounding."""
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        parts = -(-len(rows) * length // TOKENS_A_CORE)
        yield from np.array_split(rows, min(parts, len(rows)))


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


def load_library(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    name, revision = with_revision(model)
    load = partial(SentenceTransformer, name, device="cpu", revision=revision)
    with seeded(0), quiet_transformers(), loading(model, "a sentence encoder"):
        with suppress(Exception):
            return load(local_files_only=True).float().eval()
        return load().float().eval()
