"""What `hiergen show` says about a saved run. It reads only the manifest, with no
torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ...compiler.overview import Overview
from ...compiler.readers.formats.generated import ontology_of
from ...compiler.wording import counted, printable, some
from ..evaluation.summary_text import describe_answers
from .storage import MANIFEST, current

FEWEST_SHOWN = 5


def is_run(source: Path) -> bool:
    return current(source, MANIFEST).is_file()


@dataclass(frozen=True, repr=False, kw_only=True)
class RunOverview(Overview):
    facts: dict[str, Any]

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            manifest = json.loads(current(folder, MANIFEST).read_bytes())
            blueprint = Blueprint.from_json(manifest["blueprint"])
            facts, rows = _facts(manifest), manifest["record"].get("label_rows")
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise HiergenError(
                f"{folder / MANIFEST} is damaged, or from a newer version of hiergen."
            ) from error
        ontology = ontology_of(blueprint.tree, str(folder), "a saved run")
        return cls(ontology, blueprint, [], manifest["in_features"], rows, facts=facts)

    def to_json(self) -> dict[str, Any]:
        rows = self.label_rows and dict(
            zip(self.blueprint.tree.ids, self.label_rows, strict=True)
        )
        return super().to_json() | self.facts | {"label_rows": rows}

    def _headlines(self) -> dict[str, str]:
        facts, tree, rows = self.facts, self.blueprint.tree, self.label_rows
        lines = {
            "Run": f"{self.ontology.source}, by hiergen {facts['hiergen']}",
            "Reads": facts["reads"]
            + (f", through {facts['backbone']}" if facts["backbone"] else ""),
            "Made from": counted(facts["rows"], "row") if facts["rows"] else "no rows",
            "Accuracy": f"{facts['accuracy']:.0%} asked for"
            if facts["accuracy"]
            else "not calibrated",
            "Members": "; ".join(
                f"{a} ({b:g})" for a, b in facts["blend"].items() if b
            ),
        }
        if "split" in (held := facts["held_out"]):
            top1 = "" if held["top1"] is None else f" Top-1 is {held['top1']:.1%}."
            lines["Held out"] = f"{held['split']}. {describe_answers(held)}{top1}"
        if rows:
            fewest = sorted(range(tree.class_count), key=rows.__getitem__)[
                :FEWEST_SHOWN
            ]
            lines["Fewest rows"] = some(
                [f"{tree.names[at]} ({rows[at]:,})" for at in fewest]
            )
        inherited = super()._headlines()
        return lines | {key: inherited[key] for key in ("Tree", "Head")}

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()[:-2]))


def _facts(manifest: dict[str, Any]) -> dict[str, Any]:
    record, texts = manifest["record"], manifest.get("sentence_encoder")
    model = texts or manifest["backbone"]
    photos = "boxes in photos" if record.get("boxes") else "photos"
    return {
        "hiergen": record.get("hiergen"),
        "reads": "texts"
        if texts
        else photos
        if model
        else f"{manifest['in_features']:,} features",
        "backbone": model and model["name"],
        "rows": record.get("rows", 0),
        "accuracy": (manifest["calibration"] or {}).get("accuracy"),
        "blend": record.get("fit", {}).get("blend", {}),
        "held_out": record.get("held_out", {}),
    }
