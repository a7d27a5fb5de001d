"""Find a timm model's weights. What is on this machine is used without the network."""

import difflib
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ....compiler.errors import HiergenError
from ..hub import file_at_hand, hub_file, not_downloaded

FOLDER, HUB = "local-dir:", "hf-hub:"
# In timm's order of preference, so that the file hashed is the file loaded.
WEIGHT_FILES = (
    "model.safetensors",
    "pytorch_model.bin",
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.bin",
)


@dataclass(frozen=True)
class Pretrained:
    name: str
    """The full name, with timm's tag or prefix."""
    weights: Path
    config: Path | None = None
    """The config.json of a model that timm's registry does not describe."""

    def hash(self) -> str:
        """SHA-256 of the weights' file, followed by the config if there is one."""
        with self.weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        if self.config:
            digest.update(self.config.read_bytes())
        return digest.hexdigest()


def find_pretrained(name: str, carried: str = "") -> Pretrained:
    """Locate a model of timm's registry, of the Hugging Face Hub or in a folder.

    `carried` is a folder that has the weights of a model of the registry.
    """
    name = name.strip()
    if carried and not name.startswith(FOLDER):
        if weights := next(Path(carried).glob("[!.]*"), None):
            return Pretrained(name, weights)
        raise HiergenError(f"{carried} is missing. Restore the run from a copy.")
    folder = Path(name.removeprefix(FOLDER)).expanduser()
    if name.startswith((FOLDER, "/", ".")) or (folder / "config.json").is_file():
        config = find_config(f"{FOLDER}{folder.resolve()}")
        for file in WEIGHT_FILES:
            if (folder / file).is_file():
                return Pretrained(f"{FOLDER}{folder.resolve()}", folder / file, config)
        raise HiergenError(f"{folder}: this folder has no {WEIGHT_FILES[0]}.")
    name = name.removeprefix(HUB).removeprefix("timm/")
    if "/" in name or "@" in name:
        return _from_hub(name if "/" in name else f"timm/{name}")
    # Nearly every model is kept under its own name, and only one that the registry
    # lacks needs its config. Trying that spares importing timm.
    weights = file_at_hand(f"timm/{name}", WEIGHT_FILES) if "." in name else None
    if weights and not file_at_hand(f"timm/{name}", ("config.json",)):
        return Pretrained(name, weights)
    return _from_registry(name)


def _from_hub(model: str) -> Pretrained:
    config = find_config(HUB + model)
    return Pretrained(HUB + model, hub_file(model, WEIGHT_FILES), config)


def find_config(name: str) -> Path | None:
    """The config.json that describes the model of this full name, if it needs one."""
    if name.startswith(HUB):
        return hub_file(name.removeprefix(HUB), ("config.json",))
    if not name.startswith(FOLDER):
        return None
    config = Path(name.removeprefix(FOLDER)) / "config.json"
    if not config.is_file():
        raise HiergenError(
            f"{config} is missing. A backbone's folder holds config.json and "
            f"{WEIGHT_FILES[0]}, as timm.models.save_for_hf writes them."
        )
    return config


def _from_registry(name: str) -> Pretrained:
    import timm
    import torch

    try:
        config = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        config = None
    if config is None:
        # timm has published more models than its registry lists.
        with suppress(HiergenError):
            if "." in name:
                return _from_hub(f"timm/{name}")
        near = difflib.get_close_matches(name, timm.list_pretrained())
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        raise HiergenError(
            f'timm has no model named "{name}".{hint} '
            "timm.list_pretrained() gives every name."
        )
    name = f"{config.architecture}.{config.tag}" if config.tag else name
    if config.hf_hub_id:
        files = (config.hf_hub_filename,) if config.hf_hub_filename else WEIGHT_FILES
        return Pretrained(name, hub_file(config.hf_hub_id, files))
    if not isinstance(config.url, str) or not config.url:
        raise HiergenError(
            f"timm has no pretrained weights for {name}. "
            "Choose a model from timm.list_pretrained()."
        )
    weights = Path(torch.hub.get_dir(), "checkpoints", config.url.rpartition("/")[2])
    if not weights.exists():
        try:
            weights.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(config.url, str(weights))
        except OSError as error:
            raise not_downloaded(name, error) from error
    return Pretrained(name, weights)
