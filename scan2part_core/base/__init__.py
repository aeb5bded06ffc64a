"""What every other module may use: errors, digests, limits, progress, atomic writes and the executor."""
