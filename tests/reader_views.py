"""Short ways to write a source, and to state what was read from it."""

from hiergen.compiler.options import Reading
from hiergen.compiler.readers import read


def read_saved(folder, name, content, **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read(path, Reading(**options))


def class_ids(ontology):
    inner = {parent for parents in ontology.parents.values() for parent in parents}
    return list(ontology.classes or [n for n in ontology.parents if n not in inner])


def paths(ontology):
    """Each class in order, as the names down to it through first parents."""
    found = []
    for node in class_ids(ontology):
        chain = [node]
        while ontology.parents[chain[0]]:
            chain.insert(0, ontology.parents[chain[0]][0])
        found.append(">".join(ontology.names.get(one, one) for one in chain))
    return found


def kinds(ontology):
    return [finding.kind for finding in ontology.findings]
