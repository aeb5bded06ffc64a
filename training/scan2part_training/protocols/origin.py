"""What the records beside a folder say of it, when scan2part itself wrote that folder."""

from pathlib import Path
from typing import Any

from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.base.ids import room_of
from scan2part_core.io.text import parse_json

HEADING = "predictions.json"
_EXPORT_RECORD, _EXPORT_LEGEND = "scan2part-export.json", "classes.json"


def exported_classes(predictions: Path, truths: Path) -> dict[int, str] | None:
    """The part classes by id, if the truth is from `export scannet`. Its ids are not NYU40's."""
    predicted, true = _legend(predictions), _legend(truths)
    if predicted is not None and predicted != true:
        cause = f"it is an export whose ids are part classes, and {truths} has other classes"
        raise InputError(predictions, cause, "score it against an export with the same classes and level")
    return true


def training_rooms(predictions: Path) -> set[str]:
    """Those of the model, if the folder is from `evaluate --out`."""
    if (file := _beside(predictions, HEADING)) is None:
        return set()
    with error_context(file, "delete it, or write the predictions again"):
        match parse_json(file.read_bytes()):
            case {"model": {"train_rooms": list(rooms)}}:
                return {room_of(str(room)).lower() for room in rooms}
    return set()


def _legend(folder: Path) -> dict[int, str] | None:
    if (record := _beside(folder, _EXPORT_RECORD)) is None:
        return None
    with error_context(file := record.with_name(_EXPORT_LEGEND), "export again, into a new folder"):
        entries: Any = parse_json(file.read_bytes())
        try:
            legend = {int(entry["id"]): str(entry["name"]) for entry in entries}
        except (KeyError, TypeError, ValueError):
            raise FormatError("it is not a list of classes, each with an id and a name") from None
        if not legend or list(legend) != list(range(1, len(legend) + 1)):
            raise FormatError("its ids do not count from 1, as those of `export scannet` do")
    return legend


def _beside(folder: Path, name: str) -> Path | None:
    """A record lies in the folder, or one up from its semantic/ or instance/."""
    folder = folder.resolve()
    roots = [folder, folder.parent] if folder.name in ("semantic", "instance") else [folder]
    return next((root / name for root in roots if (root / name).is_file()), None)
