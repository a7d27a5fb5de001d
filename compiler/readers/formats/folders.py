"""Nested class folders."""

from pathlib import Path

from ...errors import HiergenError
from ...folders import is_photo, walk
from ...ontology import Ontology
from ..shapes.lineages import Lineages
from .publishers import read_joined_names
from .synsets import synset_lines

_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test"})


def class_folders(root: Path) -> list[tuple[str, ...]]:
    """The innermost folders, sorted, each as its names from below `root`.

    Beside photos, a folder that holds only other files is no class.
    """
    folders: list[tuple[str, ...]] = []
    with_photos, with_others = set(), set()
    for parts, files in walk(root):
        folders.append(parts)
        if any(map(is_photo, files)):
            with_photos.add(parts)
        elif files:
            with_others.add(parts)
    parents = {parts[:-1] for parts in folders if parts}
    has_photos = any(with_photos)
    kept = {
        parts
        for parts in folders
        if parts in with_photos
        or not (parts in parents or (has_photos and parts in with_others))
    } - {()}
    if not kept:
        raise HiergenError(
            f"{root}: there are no class folders in it. Give a folder with one folder "
            "for each class, or a file."
        )
    inside = {parts[:depth] for parts in kept for depth in range(len(parts))}
    return sorted(kept - inside)


def read_folders(root: Path) -> Ontology:
    source, paths = str(root), class_folders(root)
    tops = list(dict.fromkeys(path[0] for path in paths))
    if _SPLITS.issuperset(map(str.lower, tops)) and all(len(p) > 1 for p in paths):
        raise HiergenError(
            f"{root}: its folders are splits of the data, not classes. "
            f"Give one of them, such as {root / tops[0]}."
        )
    if len(tops) == len(paths):
        ontology = synset_lines(tops, None, source)
        ontology = ontology or read_joined_names(tops, [0] * len(tops), source)
        if ontology:
            return ontology
    lineages = Lineages(source)
    for path in paths:
        lineages.add(path, None)
    ontology = lineages.ontology("nested folders")
    ontology.parents = dict(sorted(ontology.parents.items()))
    return ontology
