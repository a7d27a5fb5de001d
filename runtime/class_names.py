"""What a hierarchy says of its classes in words, as an encoder reads that."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..compiler.readers.vocabulary import TAXON_RANKS, look_like_ids
from ..compiler.tree import Tree
from .encoders.protocol import Encoder
from .examples import Examples, objects
from .label_vectors import as_words

# A class's vector is the sum of these, of which the synonyms share one.
NAME, SYNONYMS, DESCRIPTION, PARENT = 0.5, 2.0, 1.0, 0.3
MOST_SYNONYMS = 24


@dataclass(frozen=True)
class ClassNames:
    vectors: Tensor
    """[classes, width], of length 1. A class that has only a code has zeros."""
    scale: float
    """Cosines to those, times this, are logits."""
    rows: Examples | None
    """For an encoder with tokens: each name and synonym as a row of its class."""


def read_names(
    tree: Tree, descriptions: dict[str, str], encoder: Encoder
) -> ClassNames | None:
    """None if the encoder cannot read names, or if no class has one."""
    if (reader := encoder.name_reader) is None:
        return None
    phrases: list[tuple[int, str, float]] = []
    rows: list[tuple[int, str, float]] = []
    for index in range(tree.class_count):
        if not (called := _called(tree, index)):
            continue
        name, synonyms = called[0], called[: 1 + MOST_SYNONYMS]
        above = [one for up in tree.chain(index)[:-1] for one in _called(tree, up)[:1]]
        description = descriptions.get(tree.ids[index])
        if reader.of_photos:
            captions = _captions(tree, index, synonyms[:4], above)
            phrases += [(index, caption, 1.0) for caption in captions]
            continue
        phrases += [(index, one, SYNONYMS / len(synonyms)) for one in synonyms]
        phrases += [(index, name, NAME), (index, description or name, DESCRIPTION)]
        phrases += [(index, parent, PARENT) for parent in above[-1:]]
        rows += [(index, one, len(synonyms) ** -0.5) for one in synonyms]
    if not phrases:
        return None
    owners, texts, shares = zip(*phrases, strict=True)
    distinct, places = np.unique(objects(texts), return_inverse=True)
    embedded = functional.normalize(torch.tensor(reader.embed(distinct.tolist())))
    starts = torch.searchsorted(torch.tensor(owners), torch.arange(tree.class_count))
    sums = functional.embedding_bag(
        torch.from_numpy(places),
        embedded,
        starts,
        mode="sum",
        per_sample_weights=torch.tensor(shares),
    )
    return ClassNames(functional.normalize(sums), reader.scale, _as_rows(rows, encoder))


def _called(tree: Tree, index: int) -> list[str]:
    """A node's name and synonyms in plain words, without its codes and paths."""
    given = (tree.names[index], *(a for a in tree.aliases[index] if ";" not in a))
    words = (
        as_words(one)
        for one in given
        if all(map(str.isalpha, as_words(one).split())) or not look_like_ids([one])
    )

    return list(dict.fromkeys(one for one in words if any(map(str.isalpha, one))))


def _captions(tree: Tree, index: int, names: list[str], above: list[str]) -> list[str]:
    captions = [f"a photo of a {name}." for name in names]
    captions += [
        f"a photo of a {names[0]}, a type of {parent}." for parent in above[-1:]
    ]
    # BioCLIP was trained on whole lineages.
    if sum(tree.ranks[node] in TAXON_RANKS for node in tree.chain(index)) > 3:
        captions.append(f"a photo of {' '.join(above)} {names[0]}.")
    return captions


def _as_rows(rows: list[tuple[int, str, float]], encoder: Encoder) -> Examples | None:
    if not rows:
        return None
    targets, texts, weights = zip(*rows, strict=True)
    tokens = encoder.tokens(objects(texts))
    return Examples(targets=np.array(targets), weights=np.array(weights), tokens=tokens)
