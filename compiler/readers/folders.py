"""Nested class folders."""

import os
from pathlib import Path

from ..errors import HiergenError
from ..ontology import Ontology
from .lineages import Lineages
from .paths import read_joined_names
from .synsets import synset_lines

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"}
    | {".tif", ".tiff", ".avif", ".jp2", ".ppm", ".pgm"}
)
_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"}
    | {"System Volume Information"}
)
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test"})


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by the operating system."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def class_folders(root: Path) -> list[tuple[str, ...]]:
    """The innermost folders, sorted, each as its names from below `root`.

    Beside photos, a folder that holds only other files is no class.
    """
    folders: list[tuple[str, ...]] = []
    with_photos, with_others = set(), set()
    pending = [((), str(root), frozenset[str]())]
    while pending:
        parts, path, above = pending.pop()
        try:
            with os.scandir(path) as scan:
                entries = [entry for entry in scan if not is_junk(entry.name)]
            inner = [entry for entry in entries if entry.is_dir()]
        except OSError as error:
            raise HiergenError(f"{path}: cannot read it: {error.strerror}.") from error
        if inner:
            real = os.path.realpath(path)
            if real in above:
                raise HiergenError(f"{path}: this link leads back up. Remove it.")
            pending += [((*parts, one.name), one.path, above | {real}) for one in inner]
        folders.append(parts)
        if any(_is_photo(entry.name) for entry in entries):
            with_photos.add(parts)
        elif len(entries) > len(inner):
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


def _is_photo(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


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
