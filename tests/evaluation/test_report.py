import base64
import html
import json
import os
import re
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
from handmade_runs import random_run, transparent_run
from PIL import Image
from small_heads import PARENTS, TREE, tree_of
from tiny_photos import tiny_backbone, write_photos

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime import evaluate
from hiergen.runtime.data.sources import read_data
from hiergen.runtime.encoders.features import ReadyFeatures
from hiergen.runtime.encoders.photos.backbone import describe_backbone
from hiergen.runtime.evaluation.outcomes import Outcomes
from hiergen.runtime.evaluation.report import worst_mistakes
from hiergen.runtime.evaluation.report_charts import reliability, trade_off

# The report allows no script, so a page around it does the looking.
INSPECTOR = """<!doctype html><meta charset="utf-8"><pre id="result"></pre>
<iframe width="1200" height="900" srcdoc="{page}" onload="
const page = this.contentDocument, all = (s) => [...page.querySelectorAll(s)];
const texts = (element) => [...element.children].map((cell) => cell.textContent);
const above = (line) => (line.localName == 'summary' ? line.parentElement : line)
  .parentElement.querySelector('.name').textContent;
const shown = () => all('.line').filter((line) => line.checkVisibility()).length;
const facts = {{
  tags: [...new Set(all('*').map((element) => element.localName))],
  images: all('img').map((image) => image.naturalWidth),
  lines: all('.line:not(.heading)').map((line) => [above(line), ...texts(line)]),
  cards: all('figure dl').map((card) => card.querySelector('dd').textContent),
  sections: all('body > section, .pair > section').map((section) => section.id),
  point: page.querySelector('#operating-point').getBoundingClientRect().width,
  overflow: page.documentElement.scrollWidth > 1200,
  shown: shown(),
}};
page.querySelector('summary').click();
facts.folded = shown();
result.textContent = JSON.stringify(facts);
"></iframe>"""
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--dump-dom"),
]


@pytest.fixture
def inspect(tmp_path):
    """What a real browser makes of a page."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []

    def run(page):
        outer = tmp_path / "inspector.html"
        source = html.escape(page.read_text("utf-8"))
        outer.write_text(INSPECTOR.format(page=source), "utf-8")
        profile = f"--user-data-dir={tmp_path / 'profile'}"
        command = [chromium, *FLAGS, *as_root, profile, outer.as_uri()]
        dom = subprocess.run(command, capture_output=True, check=True, timeout=120)
        result = re.search('id="result">(.*?)</pre>', dom.stdout.decode())
        return json.loads(html.unescape(result[1]))

    return run


def features_of(labels, features):
    ids = tuple(map(str, range(len(labels))))
    return read_data(
        {"features": np.array(features, "f4"), "labels": list(labels), "ids": ids}
    )


def test_the_tree_in_a_browser_with_names_that_look_like_code(inspect, tmp_path):
    cat = '</bdi><script>alert(1)</script><img src=x onerror="alert(2)"> {{ 1 }} &lt;é'
    tree = tree_of(PARENTS, names={"cat": cat, "mammal": "</details><!--"})
    logits = 20 * np.eye(6)[[TREE.index[n] for n in ("cat", "dog", "gull", "oak")]]
    rows = features_of(["cat", "cat", "cat", "oak"], logits)
    evaluate(transparent_run(tree), rows, report=tmp_path / "report.html")
    facts = inspect(tmp_path / "report.html")
    assert not {"script", "img", "link", "a"} & set(facts["tags"])
    assert [line[7:] for line in facts["lines"][2:5]] == [
        ["100.0%", "80.0%"],
        ["100.0%", "50.0%"],
        ["0.0%", "0.0%"],
    ]
    assert [line[:7] for line in facts["lines"]] == [
        ["Node", "thing", "4", "100.0%", "50.0%", "0", "-"],
        ["thing", "animal", "3", "100.0%", "33.3%", "0", "-"],
        ["animal", "</details><!--", "3", "66.7%", "33.3%", "0", "-"],
        ["</details><!--", cat, "3", "33.3%", "33.3%", "1", "100.0%"],
        ["</details><!--", "dog", "0", "-", "-", "1", "0.0%"],
        ["animal", "gull", "0", "-", "-", "1", "0.0%"],
        ["thing", "plant", "1", "100.0%", "100.0%", "0", "-"],
        ["plant", "oak", "1", "100.0%", "100.0%", "1", "100.0%"],
    ]
    assert facts["cards"] == [cat, cat]
    assert (facts["shown"], facts["folded"]) == (9, 2)
    assert facts["point"] > 0
    assert not facts["overflow"]


def test_a_tree_deeper_than_a_browser_nests(inspect, tmp_path):
    spine = {"n0": None} | {f"n{depth}": f"n{depth - 1}" for depth in range(1, 600)}
    tree = tree_of({"a": "n599", "b": "n599", "c": "n0"} | spine)
    rows = features_of("abc", 20 * np.eye(3)[[1, 1, 2]])
    evaluate(transparent_run(tree), rows, report=tmp_path / "report.html")
    facts = inspect(tmp_path / "report.html")
    assert len(facts["lines"]) == 603
    assert facts["lines"][-1][:2] == ["n0", "c"]
    assert facts["sections"][-1] == "metrics"
    assert not facts["overflow"]


def test_photos_are_inside_the_page_and_their_metadata_is_not(inspect, tmp_path):
    backbone = describe_backbone(tiny_backbone(tmp_path / "tiny", depth=1))
    run = random_run(plan(TREE, Shape(head="flat")), backbone)
    for photo in write_photos(tmp_path / "data/test", dict.fromkeys(TREE.ids[:6], 1)):
        exif = Image.Exif()
        exif[270] = "nest at the old mill"
        Image.open(photo).resize((900, 600)).save(photo, exif=exif, comment=exif[270])
    page = tmp_path / "report.html"
    summary = evaluate(run, tmp_path / "data/test", report=page)
    text = page.read_text("utf-8")
    photos = [base64.b64decode(code) for code in re.findall('base64,(.*?)"', text)]
    assert len(photos) == round(6 * (1 - summary["top1"])) > 0
    assert not any(b"old mill" in photo for photo in photos)
    assert tmp_path.name not in text
    assert "://" not in text
    shutil.rmtree(tmp_path / "data")
    assert inspect(page)["images"] == [320] * len(photos)


def outcomes_of(*rows):
    """Each row: its label, top class, answer and chain probabilities."""
    indices = np.array([[TREE.index[node] for node in row[:3]] for row in rows])
    chances = np.array([row[3] for row in rows])
    return Outcomes(
        indices[:, 0], indices[:, 1:2], indices[:, 2], chances, np.ones(len(chances))
    )


ROWS = outcomes_of(
    ("cat", "cat", "cat", [1.0, 1.0, 0.95]),
    ("cat", "dog", "mammal", [1.0, 0.95, 0.55]),
    ("oak", "rock", "thing", [0.45, 0, 0]),
    ("gull", "dog", "dog", [1.0, 0.95, 0.91]),
)


def test_the_curve_runs_from_the_class_to_the_root_through_the_operating_point():
    chart = trade_off(TREE, ROWS, 0.95)
    assert (chart.curve[0], chart.curve[-1]) == ((1, 0.25), (0, 1))
    assert chart.operating == pytest.approx(((3 - np.log(2) / np.log(6)) / 4, 2 / 3))
    assert chart.operating in chart.curve
    assert chart.ticks == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


def test_reliability():
    charts = reliability(TREE, ROWS)
    bins = [(0.45, 0, 1), (0.55, 0, 1), (0.93, 0.5, 2)]
    assert np.allclose(charts["classes"].bins, bins)
    assert charts["classes"].error == pytest.approx((0.45 + 0.55 + 2 * 0.43) / 4)
    assert np.allclose(charts["concepts"].bins, [(5.9 / 6, 5 / 6, 6)])


def test_wrong_answers_are_the_worst_mistakes_and_repeats_make_room():
    outcomes = ROWS.select(np.array([0, 1, 2, 3, 3, 3]))
    rows = features_of("abcdef", np.zeros((6, 1)))
    mistakes = worst_mistakes(
        TREE, partial(ReadyFeatures((1,)).preview, rows), outcomes, np.ones(6, bool)
    )
    assert [mistake.input for mistake in mistakes] == ["3", "4", "2", "1"]
