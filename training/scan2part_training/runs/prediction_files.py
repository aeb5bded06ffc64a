"""Writing predictions: as PLY, GLB or JSON, and never over any other file."""

import json
from collections.abc import Sequence
from pathlib import Path

from scan2part_core.base.errors import InputError
from scan2part_core.base.ids import folded
from scan2part_core.base.output import existing_bytes, write_whole
from scan2part_training.data.scan_prediction import ScanPrediction
from scan2part_training.runs.labelled_glb import labelled_glb
from scan2part_training.runs.labelled_ply import labelled_ply, legend

_MARK = "model-labelled by scan2part predict"
_MARKED_AS = {".ply": f"\ncomment {_MARK}\n", ".glb": f'"generator":"{_MARK}"', ".json": f'"generator": "{_MARK}"'}


def check_output(out: Path, scans: Sequence[Path]) -> None:
    """Only an empty file or an earlier prediction may be replaced, so never a scan."""
    if (mark := _MARKED_AS.get(out.suffix.lower())) is None:
        raise InputError(out, f"its name ends in none of {', '.join(_MARKED_AS)}", "add the format that you want")
    if (opening := existing_bytes(out, 256)) and mark.encode() not in opening:
        raise InputError(out, "it exists, and is not a prediction that scan2part wrote", "choose another name")
    if opening and any(scan.exists() and out.samefile(scan) for scan in scans):
        raise InputError(out, "it is the scan itself", "choose another name")


def outputs_in(folder: Path, scans: Sequence[Path], suffix: str) -> list[Path]:
    """A file for each scan, named like it. All are checked before any is written."""
    first_named: dict[str, Path] = {}
    for scan in scans:
        if (first := first_named.setdefault(folded(scan.stem), scan)) is not scan:
            cause = f"its prediction would have the same name as that of {first}"
            raise InputError(scan, cause, "label the two in separate calls, into different folders")
        check_output(folder / f"{scan.stem}{suffix}", scans)
    return [folder / f"{scan.stem}{suffix}" for scan in scans]


def as_json(prediction: ScanPrediction) -> dict[str, object]:
    return {
        "scan": str(prediction.file),
        "run": prediction.run,
        "vertices": len(prediction.source.kept),
        "notes": prediction.notes,
        "scan_from_file": prediction.source.scan_from_file.ravel().tolist(),
        "min_confidence": prediction.min_confidence,
        "objects": [found.to_json() for found in prediction.objects],
        "classes": prediction.classes,
        "legend": legend(prediction),
    }


def write_prediction(out: Path, prediction: ScanPrediction) -> None:
    check_output(out, [prediction.file])
    match out.suffix.lower():
        case ".ply":
            data = labelled_ply(prediction, _MARK)
        case ".glb":
            data = labelled_glb(prediction, _MARK)
        case _:
            data = json.dumps({"generator": _MARK} | as_json(prediction), indent=1).encode()
    write_whole(out, data)
