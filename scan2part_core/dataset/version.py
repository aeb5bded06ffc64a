"""Reading a published version. This needs neither Dagster nor Numba, and writes nothing."""

import difflib
import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.settings import PAPER_PROTOCOL, Settings
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.labels.labelled import LabelledVertices, LabelledVoxels
from scan2part_core.labels.taxonomy import Taxonomy
from scan2part_core.store.artifacts import Store
from scan2part_core.store.shapes import place_shapes
from scan2part_core.store.tables import SCHEMAS, Table
from scan2part_core.store.versions import Manifest, Versions
from scan2part_core.store.vertices import read_vertices
from scan2part_core.store.voxels import Box, read_voxels


def open_dataset(home: str | os.PathLike[str] | Home | None = None, version: str | None = None) -> "Dataset":
    """The latest version in a home, or the one with this id or tag."""
    store = Home.at(home).store()
    return Dataset(store, Versions(store).resolve(version))


class Dataset:
    """One immutable version. Tables are read when first used; docs/dataset.md lists their columns."""

    def __init__(self, store: Store, version: str, manifest: Manifest | None = None) -> None:
        self.store, self.version = store, version
        self.manifest = manifest or Versions(store).manifest(version)
        self.taxonomy = Taxonomy(**self.manifest.taxonomy)

    def __repr__(self) -> str:
        return f"<Dataset {self.version} in {self.store.url}>"

    @property
    def simulated(self) -> bool:
        """Does any scan come from the simulator?"""
        return self.manifest.simulated

    @property
    def follows_paper(self) -> bool:
        """Are its labels, classes and split those of the paper protocol?"""
        same = (keys.items() <= self.manifest.settings[section].items() for section, keys in PAPER_PROTOCOL.items())
        return all(same) and not self.settings.placement.retrieve_missing

    @property
    def sizes_cm(self) -> list[int]:
        return list(self.manifest.settings["voxels"]["sizes_cm"])

    @cached_property
    def settings(self) -> Settings:
        """What it was built with. Keys that do not shape the data, such as paths, have their defaults."""
        return Settings.model_validate(self.manifest.settings)

    @cached_property
    def scenes(self) -> pd.DataFrame:
        return self.table("scenes").frame

    @cached_property
    def objects(self) -> pd.DataFrame:
        objects = self.table("objects").frame
        if objects.instance.isna().all():  # format 1, whose labels used Scan2CAD's own poses
            poses = {(row.scene, row.object): row.scan_from_partnet for row in self.parts.itertuples()}
            given = [poses.get(key) for key in zip(objects.scene, objects.object, strict=True)]
            return objects.assign(placed_by="scan2cad", instance=-1, scan_from_partnet=given)
        return objects

    @cached_property
    def parts(self) -> pd.DataFrame:
        return self.table("parts").frame

    @cached_property
    def alignments(self) -> pd.DataFrame:
        return self.table("alignments").frame

    @cached_property
    def occurrences(self) -> pd.DataFrame:
        return self.table("occurrences").frame

    @cached_property
    def stores(self) -> pd.DataFrame:
        return self.table("stores").frame

    @cached_property
    def sources(self) -> pd.DataFrame:
        return self.table("sources").frame

    @cached_property
    def corrections(self) -> pd.DataFrame:
        stored = "corrections" in self.manifest.tables
        return self.table("corrections").frame if stored else SCHEMAS["corrections"].empty_table().to_pandas()

    @cached_property
    def warnings(self) -> list[str]:
        """The checks that failed, without blocking, when it was last built."""
        publication = Versions(self.store).last_build(self.version)
        return publication.warnings if publication else []

    def correction_records(self) -> list[dict[str, Any]]:
        """Each correction as it was written in the settings."""
        if "corrections" not in self.manifest.tables:
            return []
        rows = self.table("corrections").arrow.drop_columns("entry").to_pylist()
        return [{key: value for key, value in row.items() if value is not None and value is not False} for row in rows]

    def table(self, kind: str) -> Table:
        return Table(self.store, kind, self.store.require(self.manifest.tables[kind]))

    def voxels(self, scene: str, size_cm: int, box: Box | None = None) -> LabelledVoxels:
        """A scan's voxels; with `box=(low_m, high_m)`, only those centred in it."""
        voxels, parts = read_voxels(self.store, self.store.require(self._store_name(scene, size_cm)), box)
        return LabelledVoxels(**voxels.columns(), scene=scene, size_cm=size_cm, parts=parts, taxonomy=self.taxonomy)

    @property
    def has_vertices(self) -> bool:
        """Versions of format 1 store none."""
        return bool(self.stores.vertices.notna().all())

    def vertices(self, scene: str) -> LabelledVertices:
        """The vertices of a scan's source file, in its order, with their parts."""
        self._store_name(scene, self.sizes_cm[0])
        if not self.has_vertices:
            raise Scan2PartError(
                f"Version {self.version} was built by release 0.1.0, which stored no vertices. Run `scan2part build`; "
                'with [voxels] transfer = "nearest" it keeps this version\'s labels.'
            )
        name = self.stores.vertices[self.stores.scene == scene].iloc[0]
        arrays, parts = read_vertices(self.store, self.store.require(name))
        return LabelledVertices(**arrays, scene=scene, parts=parts, taxonomy=self.taxonomy)

    def zarr_url(self, scene: str, size_cm: int) -> str:
        """Where `zarr.open` finds the same columns."""
        return self.store.locate(self._store_name(scene, size_cm))

    def cad_mesh(self, scene: str) -> tuple[Mesh, np.ndarray]:
        """A scan's CAD parts at the poses that the labels used, and the `part` of each face, int32 [F]."""
        self._store_name(scene, self.sizes_cm[0])
        artifacts = dict(zip(self.alignments.anno_id, self.alignments.artifact, strict=True))
        placed = self.parts.loc[self.parts.scene == scene, ["scene", "object"]].drop_duplicates()
        objects = placed.merge(self.objects)
        records = [self.store.require(artifacts[anno_id]) for anno_id in objects.anno_id]
        transforms = [matrix.reshape(4, 4) for matrix in objects.scan_from_partnet]
        return place_shapes(self.store, zip(records, transforms, strict=True))

    def trace(self, scene: str, part: int | None = None, *, object: int | None = None) -> dict[str, Any]:
        """Where a part, or a whole object, comes from: its model, annotation, transforms, corrections and sources."""
        self._store_name(scene, self.sizes_cm[0])
        if (part is None) == (object is None):
            raise Scan2PartError("Name either a part or an object to trace.")
        parts = self.parts[self.parts.scene == scene].rename(columns={"scan_from_partnet": "given_scan_from_partnet"})
        if part is None:
            return self._trace_object(scene, object, parts)
        if part not in range(len(parts)):
            raise Scan2PartError(f"{scene} has {len(parts)} parts, counted from 0, so it has no part {part!r}.")
        row = parts.iloc[part]
        classes = {
            level: self.taxonomy.classes(level)[label]
            for level in range(1, self.taxonomy.depth + 1)
            if (label := self.taxonomy.label(row[self.taxonomy.column], level)) >= 0
        }
        of_object = self._trace_object(scene, row.object, parts)
        return _plain(row) | {"classes": classes} | {key: of_object[key] for key in of_object if key != "parts"}

    def _trace_object(self, scene: str, number: int | None, parts: pd.DataFrame) -> dict[str, Any]:
        objects = self.objects[self.objects.scene == scene]
        if number not in objects.object.tolist():
            raise Scan2PartError(f"{scene} has the objects {objects.object.tolist()}, so it has no object {number!r}.")
        own = parts[parts.object == number]
        alignments = self.alignments[["anno_id", "shapenet_from_partnet", "residual"]]
        row = objects[objects.object == number].merge(alignments, how="left").iloc[0]
        corrections = [
            one for one in self.correction_records() if (one.pop("scene"), one.pop("object")) == (scene, number)
        ]
        return _plain(row) | {
            "given_scan_from_partnet": own.given_scan_from_partnet.iloc[0].tolist() if len(own) else None,
            "parts": dict(zip(own.part.tolist(), own.path, strict=True)),
            "corrections": corrections,
            "digests": self.sources[self.sources.id.isin([scene, row.model_id])].set_index("source").digest.to_dict(),
        }

    def artifacts(self) -> set[str]:
        """The name in the store of everything that this version is made of."""
        of_scans = {*self.stores.artifact, *self.stores.survey, *self.stores.vertices.dropna()}
        return {*self.manifest.tables.values(), *of_scans, *self.alignments.artifact}

    def search_artifacts(self) -> set[str]:
        """The library's indexes and retrieval's results. They spare later builds their work; no reader needs them."""
        rows = self.table("retrievals").arrow.to_pylist() if "retrievals" in self.manifest.tables else []
        return {name for row in rows for name in (row["artifact"], row["library"]) if name}

    @cached_property
    def _stores_by_scan(self) -> dict[tuple[str, int], str]:
        stores = self.table("stores").arrow.select(["scene", "size_cm", "artifact"]).to_pydict()
        return {(scene, size_cm): artifact for scene, size_cm, artifact in zip(*stores.values(), strict=True)}

    def _store_name(self, scene: str, size_cm: int) -> str:
        if size_cm not in self.sizes_cm:
            raise Scan2PartError(f"Version {self.version} has voxels of {self.sizes_cm} cm, not of {size_cm!r}.")
        if (scene, size_cm) not in self._stores_by_scan:
            [nearest] = difflib.get_close_matches(str(scene), {name for name, _ in self._stores_by_scan}, 1, 0)
            raise Scan2PartError(f"Version {self.version} has no scan {scene!r}; the nearest is {nearest}.")
        return self._stores_by_scan[scene, size_cm]


def _plain(row: pd.Series) -> dict[str, Any]:
    """A table's row as JSON holds it."""
    return {
        str(key): None if np.ndim(cell) == 0 and pd.isna(cell) else np.asarray(cell).tolist()
        for key, cell in row.items()
    }
