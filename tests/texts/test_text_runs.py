"""From texts to answers, through the command, Python, the estimator and an export."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from tiny_texts import TAXONOMY, labelled_texts, tiny_sentence_encoder

import hiergen
from hiergen.runtime.data.texts import text_examples
from hiergen.runtime.encoders.protocol import encoded
from hiergen.runtime.encoders.texts.encoder import TextEncoder
from hiergen.runtime.examples import objects
from hiergen.runtime.fitting.scaling import Features
from hiergen.runtime.fitting.splits import find_groups

ODD = ["", "OWL night", "Сова 🦉", "oak " * 5000, "\ud83e"]


def frame(**options):
    return pd.DataFrame(labelled_texts(**options), columns=["text", "label"])


@pytest.fixture(scope="module")
def run(encoder):
    return hiergen.train(frame(), ontology=TAXONOMY, backbone=encoder)


@pytest.mark.parametrize(("pooling", "prompt"), [("cls", None), ("mean", "query ")])
def test_features_are_the_librarys_own(tmp_path, monkeypatch, pooling, prompt):
    from sentence_transformers import SentenceTransformer

    monkeypatch.setattr("hiergen.runtime.compute.device._cpu_has", lambda _: False)
    folder = tiny_sentence_encoder(tmp_path, pooling, prompt)
    found = TextEncoder.of(folder).encode(text_examples("list", ODD[:4]))
    np.testing.assert_allclose(
        found,
        SentenceTransformer(folder).encode(ODD[:4]),
        atol=1e-2 if torch.cuda.is_available() else 1e-5,
    )


def test_the_commands(hiergen, tmp_path, encoder):
    for name, seed in (("train", 0), ("test", 1)):
        rows = frame(seed=seed).rename(columns={"text": "title", "label": "kind"})
        if name == "test":
            rows.loc[0, "title"] = "<script>alert(1)</script> acorn leaf wood"
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    folder, test = tmp_path / "run", tmp_path / "test.csv"
    options = (
        "--text-column",
        "title",
        "--label-column",
        "kind",
        "--backbone",
        encoder,
    )
    assert hiergen("train", tmp_path / "train.csv", "-o", folder, *options).status == 0
    report = tmp_path / "report.html"
    scores = json.loads(
        hiergen("evaluate", folder, test, "--json", "--report", report).out
    )
    assert scores["top1"] > 0.9
    assert "&lt;script&gt;alert(1)" in report.read_text("utf-8")
    lines = hiergen(
        "predict", folder, test, "--text", "sea wing", "--json"
    ).out.splitlines()
    assert (len(lines), json.loads(lines[-1])["class"]) == (49, "gull")
    assert "--text" in hiergen("predict", folder, "sea wing").err


def test_any_text_gets_a_prediction_and_a_copy_gives_the_same(run, tmp_path):
    predictions = run.predict(ODD)
    assert [one.class_id for one in predictions][1:4:2] == ["owl", "oak"]
    run.save(tmp_path / "run")
    for copy in (hiergen.load(tmp_path / "run"), pickle.loads(pickle.dumps(run))):
        assert copy.predict(ODD) == predictions
    with pytest.raises(hiergen.HiergenError, match="trained on texts"):
        run.predict(np.zeros((2, 32)))


def test_another_model_under_the_same_name_is_refused(tmp_path):
    folder = tiny_sentence_encoder(tmp_path / "model")
    hiergen.adopt(folder, ontology=TAXONOMY, output=tmp_path / "run")
    tiny_sentence_encoder(tmp_path / "model", seed=1)
    with pytest.raises(hiergen.HiergenError, match="not the model"):
        hiergen.load(tmp_path / "run").predict(["owl"])


def test_exact_words_tell_apart_what_the_features_cannot(encoder, monkeypatch):
    def noise(self, examples):
        return (
            np.random.default_rng(len(examples))
            .normal(size=(len(examples), 32))
            .astype("f")
        )

    monkeypatch.setattr(TextEncoder, "encode", noise)
    run = hiergen.train(frame(per_class=20), backbone=encoder)
    assert hiergen.evaluate(run, frame(seed=1))["top1"] > 0.9


def test_the_same_words_never_straddle_a_split(encoder):
    texts = [text for text, _ in labelled_texts(3)] + ["the owl", "THE  Owl"] * 20
    rows = encoded(TextEncoder.of(encoder), text_examples("list", texts))
    rows = type(rows)(
        **vars(rows) | {"targets": np.arange(len(texts)), "labels": objects(texts)}
    )
    groups = find_groups(Features(rows.features, torch.device("cpu")), rows)
    assert len(set(groups[12:])) == 1 < len(set(groups))


def test_the_estimator_takes_strings_and_frames(encoder):
    from sklearn.model_selection import cross_val_score

    rows = frame()
    model = hiergen.HierarchicalClassifier(TAXONOMY, backbone=encoder)
    assert cross_val_score(model, rows.text.tolist(), rows.label, cv=2).min() > 0.9
    model.fit(rows[["text"]].assign(more="the"), rows.label)
    assert model.predict(["acorn leaf"]).tolist() == ["oak"]
    assert model.classes_[model.predict_proba(["sea wing"]).argmax()] == "gull"


@pytest.mark.parametrize("prompt", [None, "query "])
def test_an_export_gives_the_answers_of_predict(tmp_path, monkeypatch, prompt):
    import onnxruntime
    from tokenizers import Tokenizer

    monkeypatch.setattr("hiergen.runtime.compute.device._cpu_has", lambda _: False)
    encoder = tiny_sentence_encoder(tmp_path / "model", prompt=prompt)
    run = hiergen.train(frame(), ontology=TAXONOMY, backbone=encoder)
    hiergen.export(run, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    notes = session.get_modelmeta().custom_metadata_map
    start = json.loads(notes["preprocessing.json"])["prompt"]
    texts = [*frame(seed=1).text[::5], *ODD[1:4]]
    found = Tokenizer.from_str(notes["tokenizer.json"]).encode_batch(
        [start + t for t in texts]
    )
    answers, chances = session.run(
        ["answer_index", "chain_probability"],
        {"token_ids": np.array([one.ids for one in found])},
    )
    predictions = run.predict(texts)
    assert [run.tree.ids[at] for at in answers] == [
        one.answer.id for one in predictions
    ]
    np.testing.assert_allclose(
        chances[:, -1], [p.chain[-1].probability for p in predictions], atol=2e-2
    )
