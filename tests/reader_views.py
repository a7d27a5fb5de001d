"""Short ways to write a source, and to state what was read from it."""

import re
import shlex

from hiergen.compiler.errors import HiergenError
from hiergen.compiler.messages import on_command_line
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


def offered(folder, name, content):
    """What each option of a refusal gives once it is pasted, checked against what the
    refusal says of it. Nothing if the file is read with no option."""
    try:
        read_saved(folder, name, content)
    except HiergenError as error:
        with on_command_line():
            message = str(error)
    else:
        return None
    readings = []
    offers = re.findall(
        r'^  (--.*)\n +gives ([\d,]+) class.* such as "(.*)"', message, re.M
    )
    for flags, count, sample in offers:
        words = shlex.split(flags)
        options = {a[2:]: b for a, b in zip(words[::2], words[1::2], strict=True)}
        readings.append(paths(read_saved(folder, name, content, **options)))
        assert len(readings[-1]) == int(count.replace(",", "")), message
        assert any(
            path.startswith(sample.replace(" > ", ">")[:35]) for path in readings[-1]
        )
    return readings
