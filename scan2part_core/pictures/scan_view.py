"""A scan of a version in the viewer."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.dataset.version import Dataset
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.transforms import apply
from scan2part_core.labels.corrections import box_of
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures.layers import Predictions, label_layers, prediction_layers
from scan2part_core.pictures.objects import corrections, describe, worst_first
from scan2part_core.pictures.overlay import Overlay
from scan2part_core.pictures.pages import write_page
from scan2part_core.pictures.points import best_azimuth, surface_points
from scan2part_core.pictures.viewer import Objects, packed_scene, scenes_page
from scan2part_core.store.voxels import Box

SURROUNDINGS_M = 0.4
_EXCERPT_MARGIN_M = 0.9
_UNKNOWN_EXTENT_M = 0.5


class ScanView:
    """A scan and its objects; with `only`, just those objects and what lies round them."""

    def __init__(self, dataset: Dataset, scene: str, size_cm: int, only: Collection[int] | None = None) -> None:
        self.dataset, self.scene, self.size_cm = dataset, scene, size_cm
        self._mesh, self._face_part = dataset.cad_mesh(scene)
        self._parts = dataset.parts[dataset.parts.scene == scene]
        self._part_object = self._parts.object.to_numpy()
        self.objects = dataset.objects[dataset.objects.scene == scene]
        if only is not None:
            self.objects = self.objects[self.objects.object.isin(only)]
        self.voxels = dataset.voxels(scene, size_cm, None if only is None else self._excerpt())
        self.points, self.rows = surface_points(self.voxels)

    def require(self, number: int) -> None:
        if number not in (numbers := self.objects.object.tolist()):
            known = f"Its objects are {', '.join(map(str, numbers))}." if numbers else "It has none."
            raise Scan2PartError(f"{self.scene} has no object {number}. {known}")

    def model(self, number: int) -> Mesh:
        """An object's CAD model. It has no faces if the object is not labelled."""
        return Mesh(self._mesh.vertices, self._mesh.faces[self._part_object[self._face_part] == number])

    def box(self, number: int, margin_m: float = 0) -> np.ndarray | None:
        """[2, 3]: the low and high corners of an object's model. Without a model: round its position, if it has one."""
        margins_m = np.array([[-1], [1]]) * margin_m
        if number in self._part_object:
            return box_of(self._vertices(number)) + margins_m
        poses = self.objects.loc[self.objects.object == number, ["scan_from_partnet", "scan_from_shapenet"]]
        for pose in poses.to_numpy().ravel():
            if isinstance(pose, np.ndarray):
                return pose.reshape(4, 4)[:3, 3] + margins_m + [[-_UNKNOWN_EXTENT_M], [_UNKNOWN_EXTENT_M]]
        return None

    def given_pose(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Where a correction starts: `given_from_fitted` [4, 4] for an object's model, and its centre as given."""
        scan_from_partnet = self._parts.scan_from_partnet[self._part_object == number].iloc[0].reshape(4, 4)
        [fitted] = self.objects.scan_from_partnet[self.objects.object == number]
        partnet_from_fitted = np.linalg.inv(fitted.reshape(4, 4))
        centre = box_of(apply(partnet_from_fitted, self._vertices(number))).mean(axis=0)
        return scan_from_partnet @ partnet_from_fitted, apply(scan_from_partnet, centre)

    def around(self, number: int) -> np.ndarray:
        """bool [N]: the points in and near an object; all of them, if its place is unknown."""
        if (box := self.box(number, SURROUNDINGS_M)) is None:
            return np.ones(len(self.rows), bool)
        return ((self.points.positions_m >= box[0]) & (self.points.positions_m <= box[1])).all(axis=1)

    def packed(
        self,
        predictions: Predictions | None = None,
        level: int = BENCHMARK_LEVELS,
        selected: int | None = None,
        notes: Sequence[str] = (),
    ) -> dict[str, Any]:
        """The scan for `scenes_page`. It opens on the predicted or true classes at a level, and on an object."""
        dataset = self.dataset
        [split] = dataset.scenes.split[dataset.scenes.scene == self.scene]
        notes = [
            f"{self.size_cm} cm · {split} split · version {dataset.version}",
            f"{'Simulated data. ' if dataset.simulated else ''}Labels are transferred from PartNet's annotations.",
            *notes,
        ]
        layers, group = label_layers(self.voxels, self.rows), "Class"
        if predictions:
            notes.append(predictions.note)
            layers, group = layers + prediction_layers(self.voxels, self.rows, predictions), "Predicted"
        first = max(
            (at for at, layer in enumerate(layers) if layer.group == group and int(layer.name) <= level), default=0
        )
        listed = [self._listed(row) for row in worst_first(self.objects).itertuples()]
        objects = Objects(listed, self._overlay(), self.voxels.part[self.rows], self._part_object.tolist(), selected)
        return packed_scene(self.scene, self.points, layers, objects=objects, notes=notes, first=first)

    def _vertices(self, number: int) -> np.ndarray:
        faces = self.model(number).faces
        return self._mesh.vertices[faces.min() : faces.max() + 1]

    def _excerpt(self) -> Box | None:
        """Round all the objects, unless the place of one is unknown."""
        boxes = [box for number in self.objects.object if (box := self.box(number, _EXCERPT_MARGIN_M)) is not None]
        return (np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))) if len(boxes) == len(self.objects) else None

    def _overlay(self) -> Overlay:
        shown = np.isin(self._part_object, self.objects.object)[self._face_part]
        return Overlay.of(Mesh(self._mesh.vertices, self._mesh.faces[shown]), self._face_part[shown], self.points)

    def _listed(self, row: Any) -> dict[str, Any]:
        box = self.box(row.object)
        given = self.given_pose(row.object) if row.object in self._part_object else ()
        return describe(row) | {
            "given": [array.tolist() for array in given],
            "box": None if box is None else box.tolist(),
            "azimuth": best_azimuth(self.points.take(self.around(row.object))),
            "corrections": [one for one in self._corrections if one["object"] == row.object],
        }

    @cached_property
    def _corrections(self) -> list[dict[str, Any]]:
        return [one for one in corrections(self.dataset) if one["scene"] == self.scene]


def write_view(
    dataset: Dataset,
    scene: str,
    size_cm: int,
    path: Path,
    predictions: Predictions | None = None,
    *,
    level: int = BENCHMARK_LEVELS,
    selected: int | None = None,
) -> Path:
    """Write a scan's page, and return its absolute path. `selected` is the number of an object to open on."""
    view = ScanView(dataset, scene, size_cm)
    if selected is not None:
        view.require(selected)
    return write_page(scenes_page([view.packed(predictions, level, selected)]), path)
