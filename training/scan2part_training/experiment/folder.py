"""Where one training run keeps its files."""

from pathlib import Path


class RunFolder:
    path: Path
    checkpoint: Path
