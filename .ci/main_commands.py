"""Run the main commands in the current folder, in one process to spare the imports."""

from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image
from pyarrow import parquet, table
from tiny_photos import tiny_backbone, write_photos
from tiny_texts import TAXONOMY, TOPICS, labelled_texts, tiny_open_clip

import hiergen
from hiergen.cli.main import main

COMMANDS = """
--help
train --help
compile wordnet --classes list.txt -o head.py
show tree.ttl
show tree.yaml --plot tree.png
check tree.yaml
adopt clip --ontology tree.yaml -o named
train photos --backbone vit --ontology tree.yaml --head gated --with-backbone -o seen
predict seen photos --csv
evaluate seen photos --report report.html
review seen photos -o review
predict seen photos --by-group -o groups.csv
export seen --any-size -o seen.onnx
train texts.parquet --ontology tree.yaml -o read
predict read texts.parquet --json
export read -o read.onnx
"""

first = write_photos("photos", dict.fromkeys(TOPICS, 12))[0]
pillow_heif.from_pillow(Image.open(first)).save(first.with_suffix(".heic"))
tiny_backbone(Path("vit"), embed_dim=256)
tiny_open_clip(Path("clip"))
Path("list.txt").write_text("n02084071\nn02121620\n")
Path("tree.yaml").write_text(str(TAXONOMY))
broader = "<http://www.w3.org/2004/02/skos/core#broader>"
Path("tree.ttl").write_text(f"<x:owl> {broader} <x:bird> .")
texts, labels = zip(*labelled_texts(), strict=True)
parquet.write_table(table({"text": texts, "label": labels}), "texts.parquet")

rows = np.random.default_rng(0).normal(size=(len(labels), 8))
hiergen.HierarchicalClassifier(TAXONOMY).fit(rows, labels).predict_proba(rows)
for command in COMMANDS.strip().splitlines():
    try:
        main(command.split())
    except SystemExit as stop:
        if stop.code:
            raise SystemExit(f"hiergen {command} failed") from stop
