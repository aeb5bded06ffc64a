"""Fitting a PartNet shape onto the ShapeNet model that it was cut from."""
