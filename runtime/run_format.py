"""A run on disk: versioned JSON, safetensors weights, and head.py to take away."""

import hashlib
import json
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from ..compiler.blueprint import Blueprint
from ..compiler.errors import HiergenError
from ..compiler.render import render
from .backbone import BackboneSpec
from .calibration import Calibration
from .device import choose_device
from .heads import build_head, lasting_weights
from .run import Run
from .storage import SCRATCH, current, write_together

FORMAT = 1
# Rises when the same blueprint and weights would compute something else.
MATHEMATICS = 1

MANIFEST = "run.json"
WEIGHTS = "weights.safetensors"
BACKBONE_WEIGHTS = "backbone.safetensors"
SOURCE = "head.py"


def check_destination(folder: Path, force: bool) -> None:
    """Refuse, before any work is done, a folder that the run could not be saved in."""
    if folder.exists() and not folder.is_dir():
        raise HiergenError(f"{folder} is a file. Give a folder for the run.")
    if folder.is_dir() and not force:
        if current(folder, MANIFEST).exists():
            raise HiergenError(
                f"{folder} already holds a run. Choose another folder, or add --force "
                "to replace it."
            )
        if any(entry.name != SCRATCH for entry in folder.iterdir()):
            raise HiergenError(
                f"{folder} is not empty. Choose another folder, or add --force to "
                "write the run beside what is there."
            )
    nearest = next(p for p in (folder, *folder.absolute().parents) if p.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise HiergenError(f"{folder}: cannot write here: {error.strerror}.") from error


def save(run: Run, folder: Path | str, force: bool = False) -> None:
    folder = Path(folder)
    check_destination(folder, force)
    files = {WEIGHTS: safetensors.torch.save(lasting_weights(run.head))}
    if run.backbone_weights is not None:
        files[BACKBONE_WEIGHTS] = safetensors.torch.save(
            {name: w.cpu().contiguous() for name, w in run.backbone_weights.items()}
        )
    manifest = {
        "format": FORMAT,
        "mathematics": MATHEMATICS,
        "in_features": run.head.in_features,
        "backbone": run.backbone and run.backbone.to_json(),
        "sha256": {name: digest(content) for name, content in files.items()},
        "record": run.record,
        "label_map": run.label_map,
        "calibration": run.calibration and run.calibration.to_json(),
        "blueprint": run.blueprint.to_json(),
    }
    # One line for each key: short things can be read, and long ones stay compact.
    lines = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in manifest.items())
    files[MANIFEST] = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    # A training machine may lack black, which only changes where lines break.
    files[SOURCE] = render(run.blueprint, formatted=bool(find_spec("black"))).encode()
    write_together(folder, files)


def load(folder: Path | str) -> Run:
    """Open a saved run. The head is rebuilt: no code or pickle in the folder is run."""
    folder = Path(folder)
    if not current(folder, MANIFEST).is_file():
        raise HiergenError(
            f"{folder} is not a saved run: it has no {MANIFEST}. `hiergen train` and "
            "`hiergen adopt` make one."
        )
    try:
        manifest = json.loads(current(folder, MANIFEST).read_bytes())
        if manifest["format"] > FORMAT or manifest["mathematics"] > MATHEMATICS:
            raise HiergenError(
                f"{folder} was saved by a newer version of hiergen. Upgrade to open it."
            )
        return rebuild(folder, manifest)
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
        raise damaged(folder / MANIFEST, f"is damaged ({error!r:.200})") from error


def rebuild(folder: Path, manifest: dict[str, Any]) -> Run:
    def weights(name: str) -> dict[str, Tensor]:
        if not current(folder, name).is_file():
            raise damaged(folder / name, "is missing")
        content = current(folder, name).read_bytes()
        if digest(content) != manifest["sha256"][name]:
            raise damaged(folder / name, "is damaged, or belongs to another run")
        return safetensors.torch.load(content)

    blueprint = Blueprint.from_json(manifest["blueprint"])
    head = build_head(blueprint, manifest["in_features"])
    head.load_state_dict(weights(WEIGHTS))
    backbone, calibration = manifest["backbone"], manifest["calibration"]
    finetuned = BACKBONE_WEIGHTS in manifest["sha256"]
    return Run(
        blueprint=blueprint,
        head=head.eval().to(choose_device()),
        calibration=calibration and Calibration.from_json(calibration),
        backbone=backbone and BackboneSpec.from_json(backbone),
        backbone_weights=weights(BACKBONE_WEIGHTS) if finetuned else None,
        label_map=dict(manifest["label_map"]),
        record=dict(manifest["record"]),
    )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def damaged(file: Path, fault: str) -> HiergenError:
    return HiergenError(f"{file} {fault}. Restore it from a copy, or train again.")
