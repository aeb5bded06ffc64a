"""Sparse engines, networks, losses, metrics and the training loop.

Importing this package imports nothing: `runs` trains and evaluates, `data` and `batches` serve inputs to torch.
`voxels/` and `points/` each hold one paper's family of experiments, and the modules here are what they share.
"""
