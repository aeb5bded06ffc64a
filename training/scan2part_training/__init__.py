"""Networks, losses, metrics and the training loop. Importing this package imports nothing.

`runs` trains, evaluates and predicts. `voxels` and `points` each hold one paper's task. The rest is what they share.
"""
