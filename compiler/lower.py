"""From a blueprint to the IR: lay out the layers and the tables."""

import hashlib
import json

from .blueprint import Blueprint
from .condense import condensed_children, condensed_height
from .ir import HeadIR, Layer
from .quoting import as_comment, as_identifier, as_json_lines
from .tiling import tile_layers
from .tree import Tree
from .wording import counted


def lower(blueprint: Blueprint) -> HeadIR:
    tree, gates = blueprint.tree, blueprint.gates
    children = condensed_children(tree, gates)
    numbers = {gate: number for number, gate in enumerate(gates)}
    widths = dict(zip(gates, blueprint.widths, strict=True))
    # The number makes each name unique, and keeps it clear of keywords and methods.
    names = {g: f"{as_identifier(tree.names[g])}_{numbers[g]}" for g in gates}
    above = {child: numbers[gate] for gate in gates for child in children[gate]}

    def layer(index: int, scores_classes: bool = True) -> Layer:
        gated = [child for child in children[index] if child in numbers]
        size = counted(tree.sizes[index], "class")
        return Layer(
            attribute=names.get(index, "root"),
            number=numbers.get(index),
            parent=above.get(index),
            comment=f"{size} below {as_comment(tree.names[index])}".rstrip(),
            inputs=widths.get(index, 0),
            children=tuple(names[child] for child in gated),
            child_widths=tuple(widths[child] for child in gated),
            classes=len(children[index]) - len(gated) if scores_classes else 0,
        )

    # In the default head, the direct path already is a linear map from the features
    # to the root's own classes, and a second one would only double their cost.
    root = layer(tree.root, scores_classes=blueprint.paper)
    yielded = [c for below in children.values() for c in below if c < tree.root]
    return HeadIR(
        blueprint=blueprint,
        root=root,
        layers=tuple(map(layer, gates)),
        ungated_classes=len(children[tree.root]) - len(root.children) - root.classes,
        in_class_order=yielded == sorted(yielded),
        gate_height=condensed_height(tree, gates) - 1,
        least_depth=tree.sizes[tree.root :].count(tree.class_count),
        tiling=tile_layers(blueprint),
        fingerprint=fingerprint(blueprint),
        node_rows=node_rows(tree),
        attribute_rows=attribute_rows(blueprint),
    )


def fingerprint(blueprint: Blueprint) -> str:
    """A digest of all that gives a weight its meaning, without the display names."""
    tree = blueprint.tree
    attributes = blueprint.attributes.names if blueprint.attributes else ()
    meaning = (
        (tree.ids, tree.parents),
        (blueprint.head, blueprint.paper, blueprint.gates, blueprint.widths),
        (blueprint.attention_heads, attributes),
    )
    return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:32]


def node_rows(tree: Tree) -> tuple[str, ...]:
    columns = zip(tree.parents, tree.ids, tree.names, tree.ranks, strict=True)
    return as_json_lines(
        [parent, node, None if name == node else name, rank, *aliases]
        for (parent, node, name, rank), aliases in zip(
            columns, tree.aliases, strict=True
        )
    )


def attribute_rows(blueprint: Blueprint) -> tuple[str, ...]:
    if blueprint.attributes is None:
        return ()
    columns = map("".join, zip(*blueprint.attributes.rows, strict=True))
    return as_json_lines(zip(blueprint.attributes.names, columns, strict=True))
