"""Tensors on disk, as safetensors: nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from scan2part_core.base.errors import InputError
from scan2part_core.base.output import write_whole


def save_tensors(file: Path, tensors: Mapping[str, Tensor], notes: object = None) -> None:
    """`notes` is any JSON value."""
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(file, save(on_host, {"notes": json.dumps(notes)}), durable=True)


def load_tensors(file: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(file, "pt") as stored:
            names = stored.keys()
            return {name: stored.get_tensor(name).clone() for name in names}, json.loads(stored.metadata()["notes"])
    except (OSError, SafetensorError) as error:
        raise InputError(file, f"it cannot be read ({error})", "delete it if it is there, and train again") from error
