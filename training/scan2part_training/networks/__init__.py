"""Every network."""

from scan2part_training.networks.unet import UNet, from_minkowski

__all__ = ["UNet", "from_minkowski"]
