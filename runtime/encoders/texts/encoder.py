"""The encoder of texts."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch

from ....compiler.errors import HiergenError
from ...compute.device import choose_precision
from ...examples import Examples, Kind, objects
from ..cache import digest
from ..extraction import Batch, extract, reported
from ..hub import files_of_model
from ..protocol import KEY, THUMBNAIL, Front, NameReader, Preview, Takes
from .model import SAMPLES, FromTokenIds, SentenceModel, SentenceSpec

TOKENIZER = "tokenizer.json"
# The model sorts so many texts by their length, and so pads them little.
SORTED_TOGETHER = 4096
PREVIEW_CHARACTERS = 400
# What a cosine to a class's name is multiplied by, as in these models' own training.
NAME_SCALE = 20.0


@dataclass(frozen=True, eq=False)
class TextEncoder:
    spec: SentenceSpec
    folder: str = ""
    _loaded: list[SentenceModel] = field(default_factory=list, repr=False)

    kind: ClassVar[Kind] = "texts"
    weights = narrower = None
    _loading: ClassVar[threading.Lock] = threading.Lock()

    @classmethod
    def of(cls, name: str) -> Self:
        model = SentenceModel(name)
        return cls(model.spec, "", [model])

    @property
    def model(self) -> SentenceModel:
        with self._loading:
            if not self._loaded:
                model = SentenceModel(self.folder or self.spec.name)
                if replace(model.spec, name="") != self.identity:
                    raise HiergenError(
                        f"{self.name} is not the model that the run was trained on, so "
                        "its answers would be wrong. Restore that one, or train again."
                    )
                self._loaded.append(model)
        return self._loaded[0]

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.spec.width,)

    @property
    def identity(self) -> object:
        return replace(self.spec, name="")

    @property
    def blank(self) -> np.ndarray:
        return np.empty((0, self.spec.width), np.float32)

    @property
    def name_reader(self) -> NameReader:
        def embed(texts: Sequence[str]) -> np.ndarray:
            return self.encode(Examples(kind="texts", inputs=objects(texts)))

        return NameReader(embed, NAME_SCALE)

    def precision(self, device: torch.device) -> torch.dtype:
        return choose_precision(device, int8=True)

    def keys(self, examples: Examples) -> np.ndarray:
        texts = (text.encode(errors="surrogatepass") for text in examples.inputs)
        return np.frombuffer(b"".join(map(digest, texts)), KEY)

    def source_files(self) -> dict[str, Path]:
        return files_of_model(self.model.name)

    def tokens(self, inputs: np.ndarray) -> np.ndarray:
        return objects(self.model.tokens(inputs.tolist()))

    def encode(self, examples: Examples) -> np.ndarray:
        return extract(self, examples)

    def stream(
        self, examples: Examples, compile: bool = False
    ) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        return reported(self.batches(examples.inputs), len(examples), self.kind)

    def batches(self, inputs: np.ndarray) -> Iterator[Batch]:
        for start in range(0, len(inputs), SORTED_TOGETHER):
            texts = inputs[start : start + SORTED_TOGETHER].tolist()
            rows = list(range(start, start + len(texts)))
            yield Batch(rows, self.model.embed(texts), [])

    def meaningless(self) -> np.ndarray:
        """The features of letters that are drawn by chance."""
        letters = np.random.default_rng(0).choice(
            list("bcdfghjklmnpqrstvwxz  "), (8, 24)
        )
        return self.model.embed(list(map("".join, letters)))

    def preview(self, examples: Examples, row: int, side: int = THUMBNAIL) -> Preview:
        text = examples.inputs[row]
        cut = "…" * (len(text) > PREVIEW_CHARACTERS)
        return Preview("", text=text[:PREVIEW_CHARACTERS] + cut or "(empty)")

    def front(self, takes: Takes) -> Front:
        if takes == "features":
            raise HiergenError(
                "A run on texts reads their words as well as their features, so it has "
                "no head alone. Leave out --head-only."
            )
        model, spec = self.model, self.spec
        tokenizer = copy.deepcopy(model.tokenizer)
        # An id that no token has, since some models pad with the one that ends a text.
        padding = tokenizer.get_vocab_size()
        tokenizer.enable_padding(pad_id=padding)
        found = tokenizer.encode_batch([spec.prompt + text for text in SAMPLES])
        samples = torch.tensor([one.ids for one in found])
        own = model.library.preprocess(["a"], prompt=spec.prompt) if spec.prompt else {}
        library = copy.deepcopy(model.library).cpu()
        module = FromTokenIds(library, padding, int(own.get("prompt_length", 0)))
        with torch.no_grad(), suppress(KeyError, RuntimeError, ValueError):
            expected = library.encode(
                list(SAMPLES), show_progress_bar=False, device="cpu"
            )
            if np.allclose(module(samples), expected, atol=1e-3):
                notes = {"model": Path(spec.name).name, "prompt": spec.prompt}
                files = {TOKENIZER: tokenizer.to_str()}
                return Front(module, "token_ids", (None,), samples, notes, files)
        raise HiergenError(
            f"{spec.name} does more to a text than its tokenizer says, so a graph of "
            "token ids would not match it. Train with another --backbone."
        )

    def to_json(self) -> dict[str, Any]:
        return {"backbone": None, "sentence_encoder": asdict(self.spec)}
