"""Sparse networks on voxels (Notchenko et al., 2022). See docs/training.md. Importing this imports nothing."""
