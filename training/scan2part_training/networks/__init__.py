"""Every network. Importing this package does not import torch, so that settings can be checked without it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scan2part_training.networks.backbone import Backbone

NETWORKS = {
    "res16unet34c": "scan2part_training.networks.unet:UNet",
    "small": "scan2part_training.networks.unet:SmallUNet",
    "sparseconvnet": "scan2part_training.networks.sparseconvnet:SparseConvNet",
    "dense": "scan2part_training.networks.dense:DenseUNet",
}
"""The `Backbone` for each value of an experiment's `network`."""


def network_class(name: str) -> "type[Backbone]":
    return resolve_name(NETWORKS[name])


def __getattr__(name: str) -> Any:
    if name not in ("UNet", "from_minkowski"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.unet:{name}")
