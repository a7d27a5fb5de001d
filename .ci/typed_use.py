"""An installed hiergen runs this, and a type checker sees each of its mistakes."""

# pyright: standard, reportUnnecessaryTypeIgnoreComment=error

from typing import TYPE_CHECKING, assert_type

import numpy as np

import hiergen

features, labels = np.tile(np.eye(2), (20, 1)), ["cat", "dog"] * 20
data = {"features": features, "labels": labels}
run = hiergen.train(data, ontology={"pet": ["cat", "dog"]}, accuracy=0.9, head="flat")
predictions = run.predict(features, top=2)
assert_type(run, hiergen.Run)
assert_type(predictions, list[hiergen.Prediction])
assert [prediction.class_id for prediction in predictions] == labels
assert hiergen.evaluate(run, data)["trained"]["within_label"] == 1
model = hiergen.HierarchicalClassifier(accuracy=0.9).fit(features, labels)
assert list(model.predict(features)) == labels

if TYPE_CHECKING:
    hiergen.train(data, acuracy=0.9)  # pyright: ignore[reportCallIssue]
    hiergen.train(data, head="deep")  # pyright: ignore[reportArgumentType]
    hiergen.compile()  # pyright: ignore[reportCallIssue]
    run.predict(features, top="2")  # pyright: ignore[reportArgumentType]
    hiergen.trian(data)  # pyright: ignore[reportAttributeAccessIssue]
