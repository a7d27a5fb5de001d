"""The review page in a real browser, from the keyboard."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from tiny_photos import tiny_backbone, write_photos
from tiny_texts import TAXONOMY, labelled_texts, tiny_sentence_encoder

import hiergen
from hiergen.runtime.data.sources import read_data

HOSTILE = '</script><img src=x onerror="document.title=1">, "owl"\n=1+1 Сова'


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, chromium_sandbox=not as_root
        )
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda sent: (
                sent.url.startswith(("file:", "data:", "blob:"))
                or faults.append(sent.url)
            ),
        )
        yield page
        browser.close()
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page):
    with page.expect_download() as download:
        press(page, "Control+s")
    assert download.value.suggested_filename == "review.csv"
    download.value.save_as("review/review.csv")
    return read_data("review/review.csv")


def test_work_by_keyboard_survives_a_reload_and_is_data(page):
    texts, labels = zip(*labelled_texts(6), strict=True)
    tree = TAXONOMY | {"fish": ["=Éel <b>"]}
    options = {
        "ontology": tree,
        "classes": sorted(set(labels)),
        "backbone": tiny_sentence_encoder(Path("model")),
    }
    run = hiergen.train({"text": texts, "label": labels}, **options)
    pool = [f"{HOSTILE} {word}" for word in ("sea", "hoot", "acorn", "bark", "wing")]
    made = hiergen.review(run, {"text": pool}, "review")
    page.goto(made.page.resolve().as_uri())
    assert page.text_content("#text") == made.rows[0]["text"]
    assert page.locator("img").count() == 1

    press(page, "Enter", "2", "s", "/")
    page.keyboard.type("eel")
    assert page.text_content("#options button bdi") == "=Éel <b>"
    press(page, "Enter")
    page.reload()
    assert page.text_content("#counts") == "3 labelled, 1 skipped, 1 left"
    assert page.text_content("#place") == "5 of 5"

    rows, parent = (
        saved(page),
        run.tree.parents[run.tree.index[made.rows[1]["suggested"]]],
    )
    assert list(rows.inputs) == [made.rows[at]["text"] for at in (0, 1, 3)]
    assert list(rows.labels) == [
        made.rows[0]["suggested"],
        run.tree.ids[parent],
        "=Éel <b>",
    ]


def test_photos_show_and_a_label_can_be_kept(page):
    write_photos("photos", {"a": 6, "b": 6})
    run = hiergen.train("photos", backbone=tiny_backbone(Path("model")))
    made = hiergen.review(run, "photos", "review")
    page.goto(made.page.resolve().as_uri())
    assert page.evaluate("document.images[0].naturalWidth") == 48
    press(page, "k", "ArrowLeft")
    rows = saved(page)
    assert [photo.parent.name for photo in rows.inputs] == list(rows.labels)
    assert page.text_content("#decision") == f"✓ {rows.labels[0]}"


def test_the_page_holds_one_row_of_thousands(page):
    rng = np.random.default_rng(0)
    run = hiergen.train({"features": rng.normal(size=(40, 8)), "labels": [*"ab"] * 20})
    made = hiergen.review(
        run, {"features": rng.normal(size=(2500, 8))}, "review", count=2000
    )
    page.goto(made.page.resolve().as_uri())
    assert page.text_content("#place") == "1 of 2000"
    assert page.locator("*").count() < 100
