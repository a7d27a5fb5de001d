"""Files of a model in a folder or on the Hugging Face Hub.

What is on this machine is used without the network.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...compiler.errors import HiergenError
from ...compiler.folders import suffix, walk
from ...compiler.messages import logger
from ...compiler.wording import first_line

log = logger(__name__)

CONFIGS = ("modules.json", "open_clip_config.json", "config.json")
MODEL_SUFFIXES = (".json", ".txt", ".model", ".codes", ".safetensors", ".bin")


def with_revision(model: str) -> tuple[str, str | None]:
    """The two parts of `name@revision`. A folder has no revision."""
    name, _, revision = (
        (model, "", "") if Path(model).is_dir() else model.partition("@")
    )
    return name, revision or None


def file_at_hand(model: str, files: tuple[str, ...]) -> Path | None:
    """The first of `files` that is in the model's folder, or has been downloaded."""
    if Path(model).is_dir():
        return next((p for file in files if (p := Path(model, file)).is_file()), None)
    from huggingface_hub import try_to_load_from_cache

    repository, revision = with_revision(model)
    for file in files:
        try:
            path = try_to_load_from_cache(repository, file, revision=revision)
        except ValueError:  # not the name of a repository
            return None
        if isinstance(path, str):
            return Path(path)
    return None


def files_of_model(model: str) -> dict[str, Path]:
    """Those on this machine, by their names, without code or weights in other
    formats."""
    if not (config := file_at_hand(model, CONFIGS)):
        return {}
    found = {
        "/".join((*parts, name)): config.parent.joinpath(*parts, name)
        for parts, names in walk(config.parent)
        for name in names
        if suffix(name) in MODEL_SUFFIXES
        and parts[:1] not in (("onnx",), ("openvino",))
    }
    safe = {path.parent for path in found.values() if path.suffix == ".safetensors"}
    kept = (n for n, p in found.items() if p.suffix != ".bin" or p.parent not in safe)
    return {name: found[name] for name in sorted(kept)}


def model_file(model: str, file: str) -> Path | None:
    """A small file of the model, if it has one."""
    if Path(model).is_dir():
        return file_at_hand(model, (file,))
    with suppress(HiergenError):
        return hub_file(model, (file,), announce=False)
    return None


def hub_file(model: str, files: tuple[str, ...], announce: bool = True) -> Path:
    """The first of `files` that a model of the Hub has."""
    if path := file_at_hand(model, files):
        return path
    from huggingface_hub import errors, hf_hub_download

    if announce:
        log.info(f"Downloading {model}")
    repository, revision = with_revision(model)
    for file in files:
        try:
            return Path(hf_hub_download(repository, file, revision=revision))
        except errors.LocalEntryNotFoundError as error:
            raise not_downloaded(model, error.__cause__ or error) from error
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # The Hub's errors depend on its HTTP client.
            raise not_downloaded(model, error) from error
    raise HiergenError(f"{model} has no {files[0]}, so it is not a timm model.")


def not_downloaded(model: str, error: BaseException) -> HiergenError:
    return HiergenError(
        f"The weights of {model} are not on this machine, and downloading them failed:"
        f" {first_line(error)}. Check the name and run this once with a network, or"
        " copy the Hugging Face cache (~/.cache/huggingface) from a machine that has"
        " them."
    )


@contextmanager
def loading(model: str, kind: str) -> Iterator[None]:
    """Around a library's own loader, whose every part has errors of its own."""
    try:
        yield
    except Exception as error:
        raise HiergenError(
            f"{model} cannot be loaded as {kind}: {first_line(error)}. Check the name, "
            "and run this once with a network."
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """It draws a bar for reading the weights, and remarks on published configs."""
    from transformers.utils import logging

    had_bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
