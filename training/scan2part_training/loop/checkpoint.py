"""Tensors on disk, as safetensors: nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from scan2part_core.base.digest import running_digest
from scan2part_core.base.errors import InputError
from scan2part_core.base.output import write_whole


def save_tensors(file: Path, tensors: Mapping[str, Tensor], notes: object = None) -> None:
    """`notes` is any JSON value. A file with notes, which is a checkpoint, also holds its own checksum.

    Weights have theirs in the run's record. safetensors writes two header keys in any order, and equal weights should
    give equal files.
    """
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    on_host = {name: tensor.detach().contiguous().to("cpu", copy=True) for name, tensor in tensors.items()}
    text = json.dumps(notes)
    header = {"notes": text}
    if notes is not None:
        header["digest"] = _digest(on_host, text)
    write_whole(file, save(on_host, header), durable=True)


def load_tensors(file: Path) -> tuple[dict[str, Tensor], Any]:
    fix = "restore it, or train again with --force"
    try:
        tensors = load(data := file.read_bytes())  # safetensors itself opens only paths that are valid UTF-8
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        text = header["notes"]
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise InputError(file, f"it cannot be read ({error})", fix) from error
    if "digest" in header and header["digest"] != _digest(tensors, text):
        raise InputError(file, "it is damaged: its checksum does not match", fix)
    return tensors, json.loads(text)


def _digest(tensors: Mapping[str, Tensor], notes: str) -> str:
    digest = running_digest(notes.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
