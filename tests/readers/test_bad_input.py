"""Empty, binary, truncated, deep and swollen input, and input that points elsewhere."""

import gzip
import http.server
import io
import json
import random
import subprocess
import sys
import threading
import zipfile

import openpyxl
import pytest
from reader_views import paths, read_saved

from hiergen.compiler.errors import HiergenError

SUFFIXES = [
    "csv",
    "txt",
    "json",
    "yaml",
    "ttl",
    "rdf",
    "jsonld",
    "obo",
    "nwk",
    "dmp",
    "xlsx",
    "md",
    "csv.gz",
]
RDF = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
    'xmlns:s="http://www.w3.org/2000/01/rdf-schema#"><s:Class rdf:about="urn:a">'
    '<s:subClassOf rdf:resource="urn:b"/><s:label>{}</s:label></s:Class></rdf:RDF>'
)
SUBCLASS = "<http://www.w3.org/2000/01/rdf-schema#subClassOf>"
CAPPED = """
import resource, sys
from pathlib import Path
from hiergen.compiler.errors import HiergenError
from hiergen.compiler.readers import read
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        read(path)
    except HiergenError as error:
        print(error, flush=True)
"""


def workbook(edit, shared_text=""):
    """A small workbook, with `edit` applied to the content of each member."""
    book = openpyxl.Workbook()
    book.active.append(["group", "name"])
    book.active.append(["a", "b"])
    book.save(plain := io.BytesIO())
    with (
        zipfile.ZipFile(plain) as old,
        zipfile.ZipFile(edited := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            if "sharedStrings" not in name or not shared_text:
                new.writestr(name, edit(old.read(name)))
        if shared_text:
            new.writestr(
                "xl/sharedStrings.xml", f"<sst><si><t>{shared_text}</t></si></sst>"
            )
    return edited.getvalue()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_empty_and_binary_files(tmp_path, suffix):
    noise = [random.Random(size).randbytes(size) for size in (64, 501, 4096)]
    for content in [
        b"",
        b" \n\n",
        b"\xef\xbb\xbf",
        b"\x89PNG\r\n\x1a\n\0\0\0\r",
        *noise,
    ]:
        with pytest.raises(HiergenError, match=rf"a\.{suffix}: .*(empty|not text)"):
            read_saved(tmp_path, f"a.{suffix}", content)


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("a.json", b'{"animal": ["cat", "dog"]}'),
        ("a.yaml", b"animal: [cat, dog, owl]"),
        ("a.csv.gz", gzip.compress(b"animal,cat\nanimal,dog\n")),
        ("a.xlsx", workbook(bytes)),
        ("a.ttl", f"<urn:cat> {SUBCLASS} <urn:animal> .".encode()),
        ("a.rdf", RDF.format("a").encode()),
        (
            "a.jsonld",
            json.dumps({"@id": "urn:a", SUBCLASS[1:-1]: {"@id": "b"}}).encode(),
        ),
        ("a.dmp", b"1\t|\t1\t|\tno rank\t|\n2\t|\t1\t|\tspecies\t|\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_cut_short(tmp_path, name, whole):
    assert read_saved(tmp_path, name, whole).parents
    with pytest.raises(HiergenError, match=r"cut short|not a whole"):
        read_saved(tmp_path, name, whole[:-6])


def chain(depth):
    names = [f"n{level}x" for level in range(depth)]
    return {
        "a.txt": " > ".join(names),
        "a.json": "".join(f'{{"{name}": ' for name in names) + "[]" + "}" * depth,
        "a.nwk": "(" * (depth - 1) + ")".join(reversed(names)) + ";",
    }


@pytest.mark.parametrize("name", chain(1))
def test_two_thousand_levels(tmp_path, name):
    (path,) = paths(read_saved(tmp_path, name, chain(2000)[name]))
    assert path == chain(2000)["a.txt"].replace(" ", "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_swollen_input_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(12))
    entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12))
    cells = b"<row>" + b'<c t="s"><v>0</v></c>' * 100 + b"</row>"
    files = {
        "aliases.yaml": "a0: &a0 [x]\n" + aliases,
        "entities.rdf": f'<!DOCTYPE x [<!ENTITY a0 "a">{entities}]>'
        + RDF.format("&a12;"),
        "long-entity.rdf": f'<!DOCTYPE x [<!ENTITY a "{"a" * 50_000}">]>'
        + RDF.format("&a;" * 50_000),
        "prefix.ttl": f"@prefix : <urn:{'a' * 100_000}> .\n" + ":a :b :c .\n" * 50_000,
        "packed.csv.gz": gzip.compress(b"a,b\n" * 4_000_000) * 200,
        "packed.xlsx": workbook(
            lambda part: part + b" " * (40 << 20) * (b"<sheetData" in part)
        ),
        "far-cell.xlsx": workbook(lambda part: part.replace(b'"B2"', b'"XFD1048576"')),
        "shared-text.xlsx": workbook(
            lambda part: part.replace(b"</sheetData>", cells * 500 + b"</sheetData>"),
            shared_text="a" * 90_000,
        ),
        "wide.csv": "a,b\n" * 50_000 + "a," * 10_000,
        "keys.json": json.dumps([{"id": n, f"k{n}": 1} for n in range(10_000)]),
        "nested.jsonld": '{"@graph":' * 500 + "[]" + "}" * 500,
        "quoted.ttl": "<a> <p> " + "<<( <a> <p> " * 50_000 + "<b>" + " )>>" * 50_000,
        "terms.jsonld": json.dumps(
            {"@context": {f"t{n}": f"t{n + 1}:x" for n in range(5000)}}
        ),
        "deep.json": "[" * 1_000_000,
        "deep.yaml": "- " * 1_000_000,
        "deep.nwk": "(" * 1_000_000,
        "deep.txt": "a > " * 1_000_000,
    }
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(data)
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(5 << 30)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True
    )
    (tmp_path / "huge.csv").unlink()
    assert done.returncode == 0, done.stdout + done.stderr
    refused = [line for line in done.stdout.splitlines() if " the limit" in line]
    assert len(refused) == len(files) + 1, done.stdout


@pytest.fixture
def server():
    """A local address, and the requests that have reached it."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}/x", requests
        running.shutdown()


def test_nothing_that_the_input_points_to_is_opened(tmp_path, server):
    remote, requests = server
    (local := tmp_path / "private.txt").write_text('<!ENTITY x "private">')
    for address in (remote, local.as_uri()):
        for context in (address, [{}, address], {"@import": address}):
            with pytest.raises(HiergenError, match="context is remote"):
                read_saved(tmp_path, "a.jsonld", json.dumps({"@context": context}))
        for entity in (f'x SYSTEM "{address}"', f'% p SYSTEM "{address}"'):
            text = f"<!DOCTYPE a [<!ENTITY {entity}>]>" + RDF.format("&x;")
            with pytest.raises(HiergenError, match="never opens"):
                read_saved(tmp_path, "a.rdf", text)
        imports = f"<urn:o> <http://www.w3.org/2002/07/owl#imports> <{address}> ."
        for name, text in {
            "a.rdf": f'<!DOCTYPE a SYSTEM "{address}">' + RDF.format("a&x;"),
            "a.ttl": f"{imports} <urn:a> {SUBCLASS} <urn:b> .",
            "a.obo": f"import: {address}\n[Term]\nid: b\n[Term]\nid: a\nis_a: b\n",
            "a.yaml": f"b: !include [a]\n# {address}",
        }.items():
            assert paths(read_saved(tmp_path, name, text)) == ["b>a"]
    assert not requests


def test_bad_input_leaves_the_old_head(tmp_path, hiergen):
    source, head = tmp_path / "a.csv", tmp_path / "head.py"
    source.write_text("root,a\nroot,b\n")
    assert hiergen("compile", source, "-o", head).status == 0
    before = head.read_bytes()
    for content in (b"", b"\0\1\2", b'root,"a', b"root,a\na,b\nb,a\n"):
        source.write_bytes(content)
        outcome = hiergen("compile", source, "-o", head)
        assert outcome.status and "a.csv" in outcome.err
        assert head.read_bytes() == before
