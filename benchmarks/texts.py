"""Texts against four rivals, and classes by their names with few rows or none.

python -m benchmarks.texts [--only texts|photos|streaming|speed] [--sets food-recalls]

Each rival's setting is chosen on a fifth of the training rows, and it is then fitted to
them all. Every test row counts, and a prediction is right only if it is the label.
"""

import argparse
import csv
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

import hiergen
from hiergen.compiler.labels import match_labels
from hiergen.runtime.data.sources import read_data
from hiergen.runtime.encoders.texts.model import DEFAULT_MODEL
from hiergen.runtime.examples import Examples

from .measure import CHECKOUT, HIERGEN, SHARED, print_table, run_process

SETS = ("food-recalls", "job-titles", "clinc150")
CLIP = "timm/vit_base_patch32_clip_224.openai"
PHOTOS = {"birds": "birds/taxonomy.csv", "grocery": "grocery/train"}
SHOTS = (1, 2, 4, 16)

Rival = Callable[[Examples, Examples, Any], Sequence[str]]


def tf_idf(train: Examples, test: Examples) -> tuple[Any, Any]:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, min_df=2
    )
    both = make_union(words, letters)
    return both.fit_transform(train.inputs), both.transform(test.inputs)


def svm(train: Examples, test: Examples, strength: float) -> Sequence[str]:
    known, new = tf_idf(train, test)
    return LinearSVC(C=strength, tol=1e-2).fit(known, train.labels).predict(new)


def probe(train: Examples, test: Examples, strength: float) -> Sequence[str]:
    model = LogisticRegression(C=strength, max_iter=200)
    return model.fit(train.features, train.labels).predict(test.features)


def fast_text(train: Examples, test: Examples, epochs: int) -> Sequence[str]:
    import fasttext

    labels, numbers = np.unique(train.labels, return_inverse=True)
    known, new = (
        [" ".join(t.lower().split()) for t in r.inputs] for r in (train, test)
    )
    order = np.random.default_rng(0).permutation(len(known))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"__label__{numbers[row]} {known[row]}\n" for row in order)
        file.flush()
        model = fasttext.train_supervised(
            file.name,
            epoch=epochs,
            lr=1,
            dim=64,
            wordNgrams=2,
            minn=3,
            maxn=5,
            bucket=200_000,
            thread=1,
            verbose=0,
        )
    return [
        labels[int(one[0].removeprefix("__label__"))] for one in model.predict(new)[0]
    ]


def per_parent(chains: dict[str, list[str]]) -> Rival:
    def rival(train: Examples, test: Examples, strength: float) -> Sequence[str]:
        from hiclass import LocalClassifierPerParentNode

        depth, (known, new) = max(map(len, chains.values())), tf_idf(train, test)
        paths = [(chains[label] + [label] * depth)[:depth] for label in train.labels]
        local = LinearSVC(C=strength, tol=1e-2)
        return LocalClassifierPerParentNode(local).fit(known, paths).predict(new)[:, -1]

    return rival


def tuned(
    rival: Rival, settings: Sequence[Any], train: Examples, test: Examples
) -> Sequence[str]:
    order = np.random.default_rng(0).permutation(len(train))
    held, kept = map(train.select, np.split(order, [len(order) // 5]))
    best = max(settings, key=lambda one: np.mean(rival(kept, held, one) == held.labels))
    return rival(train, test, best)


def scores(truth: np.ndarray, predicted: Sequence[str]) -> tuple[str, str]:
    macro = f1_score(truth.tolist(), list(predicted), average="macro")
    return f"{100 * np.mean(truth == predicted):.1f}", f"{100 * macro:.1f}"


def texts(folder: Path) -> Iterator[tuple[str, ...]]:
    ontology, data = folder / "taxonomy.csv", folder / "train.csv"
    run = hiergen.train(data, ontology=ontology)
    train, test = (run.encode(read_data(path)) for path in (data, folder / "test.csv"))
    for name, own in (
        ("hiergen", run),
        ("hiergen, no rows", hiergen.adopt(DEFAULT_MODEL, ontology=ontology)),
    ):
        batches = own.classified(test.features, tokens=test.tokens)
        top = np.concatenate([batch["class_index"].cpu() for batch in batches])
        summary = hiergen.evaluate(own, folder / "test.csv")
        answers = (
            f"{100 * (summary[key] or 0):.1f}"
            for key in ("answered", "answered_accuracy", "named", "named_accuracy")
        )
        yield name, *scores(test.labels, np.array(own.tree.ids, object)[top]), *answers
    tree = run.tree
    nodes = match_labels(tree, set(train.labels), source=str(data))
    chains = {
        label: [tree.ids[at] for at in tree.chain(node)[:-1]] + [label]
        for label, node in nodes.items()
    }
    for name, rival, settings in (
        ("TF-IDF and `LinearSVC`", svm, (0.25, 1)),
        ("A probe on the same embeddings", probe, (10, 40)),
        ("HiClass on TF-IDF", per_parent(chains), (0.25, 1)),
        ("fastText", fast_text, (25, 50)),
    ):
        yield name, *scores(test.labels, tuned(rival, settings, train, test)), *[""] * 4


def photos(name: str) -> Iterator[tuple[str, ...]]:
    folder, ontology = SHARED / "photos" / name, SHARED / "photos" / PHOTOS[name]
    adopted = hiergen.adopt(CLIP, ontology=ontology)
    rows, test = read_data(folder / "train"), adopted.encode(read_data(folder / "test"))
    yield (
        name,
        "0",
        f"{100 * hiergen.evaluate(adopted, folder / 'test')['top1']:.1f}",
        "",
    )
    order = np.random.default_rng(0).permutation(len(rows))
    for shots in SHOTS:
        chosen = [
            order[rows.labels[order] == label][:shots]
            for label in np.unique(rows.labels)
        ]
        few = rows.select(np.concatenate(chosen))
        run = hiergen.train(few, ontology=ontology, backbone=CLIP)
        few, top1 = run.encode(few), hiergen.evaluate(run, folder / "test")["top1"]
        # With so few rows there is none to tune on, so the probe gets its best on
        # these.
        best = max(np.mean(probe(few, test, c) == test.labels) for c in (10, 100, 1000))
        yield name, str(shots), f"{100 * top1:.1f}", f"{100 * best:.1f}"


def streaming(scratch: Path, counts: Sequence[int]) -> Iterator[tuple[str, ...]]:
    folder, run = SHARED / "texts/clinc150", scratch / "run"
    hiergen.adopt(DEFAULT_MODEL, ontology=folder / "taxonomy.csv", output=run)
    queries = read_data(folder / "train.csv").inputs
    for count in counts:
        with (scratch / "many.csv").open("w", newline="", encoding="utf-8") as file:
            rows = ([queries[row % len(queries)]] for row in range(count))
            csv.writer(file).writerows([["text"], *rows])
        done = run_process(*HIERGEN, "predict", run, scratch / "many.csv", "--csv")
        yield f"{count:,}", f"{done.seconds:.0f}", f"{done.peak_megabytes:.0f}"


def speed(scratch: Path) -> Iterator[tuple[str, ...]]:
    """Whole processes on CLINC150, from an empty cache."""
    folder, run = SHARED / "texts/clinc150", scratch / "timed"
    usual = sys.executable, CHECKOUT / "benchmarks/usual_text_script.py"
    train, test, model = folder / "train.csv", folder / "test.csv", scratch / "probe"
    for work, own, other in (
        ("train", (train, "--ontology", folder / "taxonomy.csv", "-o", run), train),
        ("predict", (run, test, "--csv"), test),
    ):
        ours = run_process(*HIERGEN, work, *own, HIERGEN_CACHE=str(scratch / "cache"))
        times = ours.seconds, run_process(*usual, work, other, model).seconds
        yield f"`{work}`", *(f"{t:.1f} s" for t in times), f"{times[1] / times[0]:.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("texts", "photos", "streaming", "speed"))
    parser.add_argument("--sets", nargs="+", default=[*SETS, *PHOTOS])
    parser.add_argument("--rows", nargs="+", type=int, default=[20_000, 1_000_000])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    answers = ("Answered", "right", "Named", "right")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            if name in SETS and arguments.only in (None, "texts"):
                print_table(
                    (name, "Top-1", "Macro-F1", *answers),
                    texts(SHARED / "texts" / name),
                )
            if name in PHOTOS and arguments.only in (None, "photos"):
                print_table(("Set", "Photos a class", "hiergen", "Probe"), photos(name))
        if arguments.only in (None, "speed"):
            header = "Whole process", "hiergen", "Usual script", "Speed-up"
            print_table(header, speed(Path(scratch)))
        if arguments.only in (None, "streaming"):
            print_table(
                ("Rows", "Seconds", "Peak MB"), streaming(Path(scratch), arguments.rows)
            )


if __name__ == "__main__":
    main()
