"""Hypothesis strategies for hierarchies, options, heads and batches."""

from dataclasses import replace

from hypothesis import strategies as st

from ..compiler.blueprint import Attributes, Blueprint
from ..compiler.ontology import Ontology
from ..compiler.options import HeadKind, Selection, Shape
from ..compiler.plan import plan
from ..compiler.selection import select_tree
from .assertion import Trial

AWKWARD_NAMES = (
    *("class", "None", "forward", "root", "direct", "self", "torch", "_", "__init__"),
    *("3D", "1", "01", "a-b", "a_b", "a b", "A/*", "A", "Étourneau", "ﬁ", "鳥"),
    *('"""', 'a"""\nb', "'", "\\", "\\N", "\r", "\0", "\u2028", "\u202e"),
    *("{{ 1 }}", "{x}", "%s", "# fmt: off", "# type: ignore", "=1+1", "<b>"),
)


def names() -> st.SearchStrategy[str]:
    """Text that could break generated source, or collide as an identifier."""
    return st.sampled_from(AWKWARD_NAMES) | st.text(min_size=1, max_size=8)


@st.composite
def ontologies(draw: st.DrawFn, max_nodes: int = 24) -> Ontology:
    """Graphs without cycles, with several roots and parents, in any row order."""
    size = draw(st.integers(1, max_nodes))
    ids = draw(st.lists(names(), min_size=size, max_size=size, unique=True))
    parents: dict[str, tuple[str, ...]] = {ids[0]: ()}
    for index, node in enumerate(ids[1:], start=1):
        # Parents near half of the index make a bushy tree, whose concepts get gates.
        bushy = st.integers(index // 3, index // 2).map(ids.__getitem__)
        above = [draw(bushy)]
        if draw(st.booleans()):
            above = draw(st.lists(st.sampled_from(ids[:index]), max_size=3))
        parents[node] = tuple(dict.fromkeys(above))
    return Ontology(
        source="random",
        read_as="a random graph",
        parents={node: parents[node] for node in draw(st.permutations(ids))},
        names=draw(st.dictionaries(st.sampled_from(ids), names())),
    )


@st.composite
def selections(draw: st.DrawFn, ontology: Ontology) -> Selection:
    """The default classes, or any nodes in any order, inner ones too."""
    if not draw(st.booleans()):
        return Selection()
    nodes = draw(st.permutations(list(ontology.parents)))
    return Selection(classes=tuple(nodes[draw(st.integers(0, len(nodes) - 1)) :]))


@st.composite
def shapes(
    draw: st.DrawFn, head: HeadKind | None = None, paper: bool | None = None
) -> Shape:
    head = head or draw(st.sampled_from(("gated", "flat", "sgca")))
    paper = head != "flat" and draw(st.booleans()) if paper is None else paper
    shape = Shape(head=head, paper=paper, level_predictor=draw(st.booleans()))
    if head == "flat":
        return shape
    if head == "sgca":
        heads = draw(st.integers(1, 3))
        width = heads * draw(st.integers(2, 4))
        blocks = draw(st.integers(1, 3))
        return replace(shape, attention_heads=heads, width=width, blocks=blocks)
    return replace(
        shape,
        tau=draw(st.sampled_from((0.9, 1.0, 1.1, 0.6))),
        delta=draw(st.sampled_from((2, 1, 3, None))),
        width=draw(st.none() | st.integers(1, 5)),
        gate_loss=draw(st.sampled_from(("bce", "mse"))),
        gate_loss_weight=draw(st.sampled_from((5.0, 0.3, 0.0))),
    )


@st.composite
def blueprints(
    draw: st.DrawFn, head: HeadKind | None = None, paper: bool | None = None
) -> Blueprint:
    """A head of any kind for any hierarchy, with or without an attribute layer."""
    ontology, shape = draw(ontologies()), draw(shapes(head, paper))
    tree, _ = select_tree(ontology, draw(selections(ontology)), paper=shape.paper)
    blueprint = plan(tree, shape)
    if not draw(st.booleans()):
        return blueprint
    columns = draw(st.lists(names(), min_size=1, max_size=3, unique=True))
    row = st.text("01", min_size=len(columns), max_size=len(columns))
    rows = draw(st.tuples(*[row] * tree.class_count))
    return replace(blueprint, attributes=Attributes(tuple(columns), rows))


@st.composite
def trials(draw: st.DrawFn, blueprint: Blueprint) -> Trial:
    """A batch for this head, in which a label may name a class or any concept."""
    tree, rows = blueprint.tree, draw(st.sampled_from((4, 1, 2, 6)))
    target = st.integers(0, tree.root - 1) | st.integers(tree.root, len(tree) - 1)
    weight = st.sampled_from((1.0, 0.25, 3.0, 0.0))
    level = st.integers(-1, tree.heights[tree.root])
    return Trial(
        targets=draw(st.tuples(*[target] * rows)),
        seed=draw(st.integers(0, 2**32 - 1)),
        in_features=draw(st.integers(1, 6)),
        scale=draw(st.sampled_from((1.0, 5.0, 1000.0))),
        row_weights=draw(st.tuples(*[weight] * rows) | st.none()),
        levels=draw(st.tuples(*[level] * rows) | st.none()),
        threshold=draw(st.sampled_from((None, 0.01, 0.3, 0.6, 0.95, 1.0))),
    )
