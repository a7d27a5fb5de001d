"""Whole processes on the grocery photos: hiergen beside the usual timm script.

With --work, each step's result is kept in that folder, so that the steps can be run
one at a time. The table shows all that have been run.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from .measure import CHECKOUT, HIERGEN, SHARED, Process, print_table, run_process

USUAL = (sys.executable, CHECKOUT / "benchmarks" / "usual_script.py")
Result = dict[str, float]


class Steps:
    def __init__(self, grocery: Path, work: Path) -> None:
        self.grocery, self.work = grocery, work
        self.run, self.probe = work / "run", work / "probe.npz"
        self.test = sorted((grocery / "test").rglob("*.jpg"))
        order = np.random.default_rng(0).permutation(len(self.test))
        self.thousand = [self.test[row] for row in order[:1000]]

    def hiergen(self, *arguments: object, **variables: str) -> Process:
        cache = str(self.work / "cache")
        return run_process(*HIERGEN, *arguments, HIERGEN_CACHE=cache, **variables)

    def train(self) -> Result:
        shutil.rmtree(self.work / "cache", ignore_errors=True)
        data = self.grocery / "train"
        return cost(self.hiergen("train", data, "-o", self.run, "--force"))

    def usual_train(self) -> Result:
        return cost(run_process(*USUAL, "train", self.grocery / "train", self.probe))

    def retrain(self) -> Result:
        """Another hierarchy: the middle level is gone."""
        data, other = self.grocery / "train", self.work / "other.txt"
        folders = sorted({photo.parent for photo in data.rglob("*.jpg")})
        paths = [folder.relative_to(data).parts for folder in folders]
        other.write_text("".join(f"{path[0]} > {path[-1]}\n" for path in paths))
        options = ("--ontology", other, "-o", self.work / "other", "--force")
        return cost(self.hiergen("train", data, *options))

    def predict(self) -> Result:
        process = self.hiergen("predict", self.run, *self.thousand, "--json")
        classes = [json.loads(line)["class"] for line in process.output.splitlines()]
        (self.work / "classes.json").write_text(json.dumps(classes))
        return cost(process) | {"top1": self.top1(classes)}

    def usual_predict(self) -> Result:
        process = run_process(*USUAL, "predict", self.probe, *self.thousand)
        return cost(process) | {"top1": self.top1(process.output.splitlines())}

    def exact(self) -> Result:
        """The same run in fp32 shows what the fast path changes."""
        arguments = ("predict", self.run, *self.thousand, "--json")
        lines = self.hiergen(*arguments, HIERGEN_PRECISION="fp32").output.splitlines()
        classes = [json.loads(line)["class"] for line in lines]
        fast = json.loads((self.work / "classes.json").read_text())
        return {"top1": self.top1(classes), "same": np.equal(classes, fast).mean()}

    def top1(self, classes: list[str]) -> float:
        pairs = zip(classes, self.thousand, strict=True)
        return float(np.mean([c.split("/")[-1] == p.parent.name for c, p in pairs]))

    def many(self) -> Result:
        """`predict` keeps no features, so a photo that is repeated costs the same."""
        listing = self.work / "many.txt"
        listing.write_text("".join(f"{p.resolve()}\n" for p in self.thousand * 10))
        return cost(self.hiergen("predict", self.run, listing, "--json"))

    def one(self) -> Result:
        return median(lambda: self.hiergen("predict", self.run, self.test[0]))

    def usual_one(self) -> Result:
        return median(lambda: run_process(*USUAL, "predict", self.probe, self.test[0]))

    def large(self) -> Result:
        return cost(self.hiergen("predict", self.run, *self.large_photos()))

    def usual_large(self) -> Result:
        return cost(run_process(*USUAL, "predict", self.probe, *self.large_photos()))

    def large_photos(self) -> list[Path]:
        """Test photos scaled up, with grain to give the files a realistic size."""
        paths = [self.work / f"large-{number}.jpg" for number in range(100)]
        grain = Image.effect_noise((4000, 3000), 64).convert("RGB")
        for path, source in zip(paths, self.thousand, strict=False):
            if not path.exists():
                photo = Image.open(source).resize(grain.size, Image.Resampling.BILINEAR)
                Image.blend(photo, grain, 0.08).save(path, quality=92)
        return paths


WORK = {
    "train": "`train` on 2,640 photos, empty cache",
    "retrain": "The same with another hierarchy, cached",
    "predict": "`predict` on 1,000 photos",
    "many": "`predict` on 10,000 photos",
    "one": "`predict` on 1 photo",
    "large": "`predict` on 100 photos of 12 megapixels",
}
STEPS = [s for name in WORK for s in (name, f"usual_{name}") if hasattr(Steps, s)]
STEPS.append("exact")


def cost(process: Process) -> Result:
    return {"seconds": process.seconds, "megabytes": process.peak_megabytes}


def median(run: Callable[[], Process]) -> Result:
    return cost(sorted((run() for _ in range(3)), key=lambda p: p.seconds)[1])


def report(results: dict[str, Result]) -> None:
    def shown(result: Result | None) -> str:
        return "{seconds:.1f} s, {megabytes:,.0f} MB".format(**result) if result else ""

    rows = []
    for name, work in WORK.items():
        ours, usual = results.get(name), results.get(f"usual_{name}")
        ratio = f"{usual['seconds'] / ours['seconds']:.1f}x" if ours and usual else ""
        rows.append((work, shown(ours), shown(usual), ratio))
    print_table(("Whole process", "hiergen", "Usual script", "Speed-up"), rows)
    if {"usual_predict", "exact"} <= results.keys():
        shares = [results[s]["top1"] for s in ("predict", "usual_predict", "exact")]
        shares.append(results["exact"]["same"])
        print_table(
            (
                "Top-1, hiergen",
                "Usual script",
                "hiergen in fp32",
                "Same class as in fp32",
            ),
            [[f"{share:.1%}" for share in shares]],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"in this order: {' '.join(STEPS)}")
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--work", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        steps, saved = (
            Steps(arguments.data / "photos/grocery", work),
            work / "results.json",
        )
        results = json.loads(saved.read_text()) if saved.exists() else {}
        for step in arguments.steps or STEPS:
            results[step] = getattr(steps, step)()
            saved.write_text(json.dumps(results))
        report(results)


if __name__ == "__main__":
    main()
