"""Telling when a model is scored on rooms that it has seen."""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.base.ids import room_of
from scan2part_core.base.progress import Notify
from scan2part_core.dataset.version import Dataset


def scan_rooms(scans: Iterable[str], dataset: Dataset | None = None) -> dict[str, str]:
    """Each scan's room: as a version records it, or else as the scan's id tells."""
    recorded = dict(zip(dataset.scenes.scene, dataset.scenes.room, strict=True)) if dataset else {}
    return {scan: recorded.get(scan) or room_of(scan) for scan in scans}


def rooms_of(scans: Iterable[str], dataset: Dataset | None = None) -> list[str]:
    return sorted(set(scan_rooms(scans, dataset).values()))


class TrainingData(BaseModel, frozen=True):
    """What a model has seen. It travels with the model's predictions."""

    run: str | None = None
    dataset: str
    train_rooms: list[str]
    val_rooms: list[str]
    scans: list[str]
    """The scans of both."""
    has_other_versions: bool = False
    """Whether it was fine-tuned from a model of another version or S3DIS fold, whose splits may differ."""

    def with_inherited(self, parent: "TrainingData") -> "TrainingData":
        """A fine-tuned model has also seen what its parent saw."""
        keys = ("train_rooms", "val_rooms", "scans")
        joined = {key: sorted({*getattr(self, key), *getattr(parent, key)}) for key in keys}
        others = parent.has_other_versions or (parent.dataset, parent.train_rooms) != (self.dataset, self.train_rooms)
        return self.model_copy(update=joined | {"has_other_versions": others})

    def refuse_leak(self, version: str, split: str, scans: Mapping[str, str], *, rescans_allowed: bool = False) -> None:
        """Another version's test split must be new to the model, and its val split must hold no training room.

        `scans` gives each scan's room, which a user may have renamed since.
        The authors' split tests on rescans of training rooms. With `rescans_allowed`, only the same scans count.
        """
        is_own = version == self.dataset and not self.has_other_versions
        if is_own or split == "train" or (rescans_allowed and split == "val"):
            return
        if rescans_allowed:
            kind, seen = "scans", set(scans) & set(self.scans)
        else:
            forbidden = self.train_rooms + self.val_rooms if split == "test" else self.train_rooms
            kind, seen = "rooms", set(scans.values()) & set(forbidden)
            if split == "test":
                seen |= {scans[scan] for scan in self.scans if scan in scans}
        if seen:
            use = "trained or validated" if split == "test" else "trained"
            model, fix = "the model", f"Score it on its own version, {self.dataset}, or train again."
            if self.has_other_versions:
                model, fix = "the model, or the one in its `init`,", "Fine-tune on a version with the same test rooms."
            raise Scan2PartError(
                f"The {split} split of version {version} holds {kind} that {model} was {use} on: "
                f"{some(sorted(seen))}. {fix}"
            )

    def shared_rooms(self, scans: Mapping[str, str], notify: Notify) -> list[str]:
        """The rooms of these scans that the model has seen. The user is told of any."""
        rooms = set(scans.values())
        trained, validated = sorted(rooms & set(self.train_rooms)), sorted(rooms & set(self.val_rooms))
        if trained:
            notify(
                f"The model was trained on {len(trained):,} of these {len(rooms):,} rooms, "
                f"so its scores are too high: {some(trained)}."
            )
        if validated:
            notify(f"The model's epoch was chosen on {len(validated):,} of these {len(rooms):,} rooms.")
        return sorted({*trained, *validated})
