"""Another import path for `Masks`."""

from scan2part_training.protocols.masks import Masks

__all__ = ["Masks"]
