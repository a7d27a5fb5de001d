"""Tables of texts, as people save them."""

import gzip
import io
import json

import pandas as pd
import pytest

from hiergen.compiler.errors import HiergenError
from hiergen.runtime.data import texts as reading
from hiergen.runtime.data.sources import read_data, read_text_inputs
from hiergen.runtime.settings import Columns

TEXTS = [
    "café, au lait",
    "",
    '"Quoted" at first',
    "# no comment",
    "two\nlines",
    "NA",
    "text",
    "1.0",
]
FRAME = pd.DataFrame({"text": TEXTS, "label": list("abababab")})


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


CSV = FRAME.to_csv(index=False)
FILES = {
    "a.csv": CSV.encode(),
    "bom.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows.csv": FRAME.to_csv(sep=";").encode("cp1252"),
    "title.csv": ("Our texts\n\n" + CSV.replace("text,label", "Text,LABEL")).encode(
        "utf-16"
    ),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.tsv": FRAME.to_csv(sep="\t", index=False).encode(),
    "a.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "a.parquet": saved(FRAME.to_parquet),
    "a.xlsx": saved(lambda file: FRAME.to_excel(file, index=False)),
}


@pytest.mark.parametrize("name", [*FILES, "frame", "dict"])
def test_every_row_is_read_as_it_stands(tmp_path, name):
    data = {"frame": FRAME, "dict": FRAME.to_dict("list")}.get(name, tmp_path / name)
    if name in FILES:
        data.write_bytes(FILES[name])
    rows = read_data(data)
    assert (rows.kind, rows.inputs.tolist()) == ("texts", TEXTS)
    assert rows.labels.tolist() == list("abababab")


def test_a_dump_with_tabs_quotes_nothing(tmp_path):
    (path := tmp_path / "a.tsv").write_text('text\tlabel\n"Big" pot\ta\n"5 in\tb\n')
    assert read_data(path).inputs.tolist() == ['"Big" pot', '"5 in']


def test_a_line_of_spaces_is_no_row(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\nPot,a\n   \nPan,b\n")
    assert read_data(path).inputs.tolist() == ["Pot", "Pan"]


def test_several_columns_and_a_very_long_text(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        f"title,body,kind\nPot,{'x' * 200_000},a\nPan,,b\n"
    )
    rows = read_data(path, Columns(text_column="title,body", label_column="kind"))
    assert rows.inputs.tolist() == ["Pot\n" + "x" * 200_000, "Pan"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nPot, large,a\n", ":2: this row has more cells"),
        ("a.csv", 'text,label\n"Pot,a\nPan,b\n', "cut short"),
        ("a.csv", "title,label\nPot,a\n", "`text_column`"),
        ("a.csv", "text,label\nPot,\n", ":2: the label is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.jsonl", '{"text": "a", "label": 1}\n[1]\n', ":2: this line"),
        ("a.parquet", "PAR1", "not a whole Parquet"),
    ],
)
def test_faults_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(HiergenError, match=message):
        read_data(tmp_path / name)


def test_a_file_to_predict_is_read_a_part_at_a_time(tmp_path):
    lines = [json.dumps({"text": f"row {n}"}) for n in range(reading.PART_ROWS + 1500)]
    (path := tmp_path / "a.jsonl").write_text("\n".join([*lines, "broken"]))
    parts = read_text_inputs(path, Columns())
    assert len(next(parts)) == reading.PART_ROWS
    with pytest.raises(HiergenError, match="not one JSON object"):
        next(parts)


def test_in_a_list_only_a_path_is_a_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("Pot, large\n\nPan\n")
    parts = read_text_inputs([str(path), None, path, "last"], Columns())
    assert [t for part in parts for t in part.inputs] == [
        str(path),
        "",
        "Pot, large",
        "",
        "Pan",
        "last",
    ]
