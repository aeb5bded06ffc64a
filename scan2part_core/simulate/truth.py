"""What each vertex of a simulated scan really is. No real scan has this."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.sources.scannet.layout import usual_path


@dataclass(frozen=True)
class Truth:
    """The part of the true furniture, not of its CAD model, that lies nearest to each vertex."""

    part: np.ndarray  # int32 [V]: a row of `part_path` and `part_object`; -1 off the furniture
    nyu40: np.ndarray  # uint8 [V]: the exact class, which the scan's label file only comes close to
    part_path: np.ndarray  # str [P], such as Chair/chair_arm/arm_sofa_style
    part_object: np.ndarray  # int32 [P]: the position in the scan's `aligned_models`

    @property
    def path(self) -> np.ndarray:
        """str [V]; empty off the furniture."""
        return np.append(self.part_path, "")[self.part]

    @property
    def object(self) -> np.ndarray:
        """int [V]; -1 off the furniture."""
        return np.append(self.part_object, -1)[self.part]


def write_truth(folder: Path, scene: str, truth: Truth) -> None:
    np.savez_compressed(_file(folder, scene), **vars(truth))


def read_truth(folder: Path, scene: str) -> Truth:
    """The truth for one scan of the sources that `simulate` wrote to `folder`."""
    file = _file(folder, scene)
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            return Truth(**arrays)
    except (OSError, EOFError, ValueError, TypeError, BadZipFile) as error:
        raise InputError(file, f"it cannot be read: {error}", "only simulated scans have one; simulate again") from None


def _file(folder: Path, scene: str) -> Path:
    return usual_path(Path(folder) / "scannet", scene, "_truth.npz")
