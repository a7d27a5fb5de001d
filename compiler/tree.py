"""The full tree of a head. A node is known by its index in the tree's tuples."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Tree:
    """Classes come first, in logit order. Then comes the root, and then the other
    concepts, each after its parent. The classes are exactly the leaves."""

    ids: tuple[str, ...]
    names: tuple[str, ...]
    parents: tuple[int, ...]
    ranks: tuple[str, ...]
    """Such as "family", or empty where the source names none."""
    aliases: tuple[tuple[str, ...], ...]
    class_count: int
    incomplete: tuple[int, ...] = ()
    """Concepts that lost a class to a dropped edge, and so cannot be labels."""

    def __post_init__(self) -> None:
        size, root = len(self.ids), self.root
        columns = (self.names, self.parents, self.ranks, self.aliases)
        if any(len(column) != size for column in columns):
            raise ValueError("the columns of a tree differ in length")
        if len(set(self.ids)) != size:
            raise ValueError("the ids of a tree are not unique")
        if not 0 < root < size or self.parents[root] != -1:
            raise ValueError("the root of a tree must follow its classes")
        if set(self.parents) != {-1, *range(root, size)} or self.parents.count(-1) > 1:
            raise ValueError("the classes of a tree must be its leaves")
        if any(self.parents[index] >= index for index in range(root, size)):
            raise ValueError("a concept must follow its parent")
        if any(index not in range(root, size) for index in self.incomplete):
            raise ValueError("only a concept can be incomplete")

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def root(self) -> int:
        return self.class_count

    @cached_property
    def index(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.ids)}

    @cached_property
    def top_down(self) -> tuple[int, ...]:
        """Every index but the root's, each after its parent."""
        return (*range(self.root + 1, len(self)), *range(self.class_count))

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        children: list[list[int]] = [[] for _ in self.ids]
        for index in self.top_down:
            children[self.parents[index]].append(index)
        return tuple(map(tuple, children))

    @cached_property
    def depths(self) -> tuple[int, ...]:
        """The root's depth is 0."""
        depths = [0] * len(self)
        for index in self.top_down:
            depths[index] = depths[self.parents[index]] + 1
        return tuple(depths)

    @cached_property
    def heights(self) -> tuple[int, ...]:
        """A class's height is 0."""
        heights = [0] * len(self)
        for index in reversed(self.top_down):
            parent = self.parents[index]
            heights[parent] = max(heights[parent], heights[index] + 1)
        return tuple(heights)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of classes at or below each node."""
        sizes = [1] * self.class_count + [0] * (len(self) - self.class_count)
        for index in reversed(self.top_down):
            sizes[self.parents[index]] += sizes[index]
        return tuple(sizes)

    def chain(self, index: int) -> list[int]:
        """The nodes from below the root down to `index`."""
        chain = []
        while index != self.root:
            chain.append(index)
            index = self.parents[index]
        return chain[::-1]
