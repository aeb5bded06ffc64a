"""The Parquet tables that a version is made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from scan2part_core.store.artifacts import Record, Store

_TEXT, _WHOLE, _REAL, _MATRIX = pa.string(), pa.int64(), pa.float64(), pa.list_(pa.float64())
_COLUMNS = {
    "scene": (_TEXT, "the scan's id"),
    "room": (_TEXT, "the room that it shows; rescans share one"),
    "split": (_TEXT, "train, val or test"),
    "object": (_WHOLE, "its number in the scan; for Scan2CAD, its position in aligned_models"),
    "part": (_WHOLE, "from 0 within the scan; what the voxel columns part and cad_part hold"),
    "synset": (_TEXT, "ShapeNet's category"),
    "model_id": (_TEXT, "ShapeNet's id of the model"),
    "anno_id": (_TEXT, "PartNet's id of the annotation"),
    "category": (_TEXT, "PartNet's category"),
    "path": (_TEXT, "the category, then the names below the root of the part's tree"),
    "original_path": (_TEXT, "the same in PartNet's result.json, before merging; path if that file is absent"),
    "status": (_TEXT, "labelled, or why not, such as no annotation, dropped or nothing fits"),
    "placed_by": (_TEXT, "scan2cad, user or retrieval"),
    "scan_from_shapenet": (_MATRIX, "4 x 4, row-major"),
    "scan_from_partnet": (_MATRIX, "4 x 4, row-major"),
    "shapenet_from_partnet": (_MATRIX, "4 x 4, row-major"),
    "residual": (_REAL, "mean distance between the two surfaces, both ways, as a share of the box diagonal"),
    "method": (_TEXT, "usual turn, axis turn or icp; none for a shape that is placed without a model"),
    "fit": (_REAL, "share of the object's voted voxels at 5 cm where the scan has more than wall, floor or ceiling"),
    "instance": (_WHOLE, "the scan's own id of the object that the model was matched to, or -1"),
    "misfit_m": (_REAL, "median distance from the object's scanned surface to its fitted model"),
    "confidence": (
        _REAL,
        "from 0 to 1: how much of it lies on its model; if retrieved, how sure its parts are",
    ),
    "annotation": (_TEXT, "what the fitted transfer used of the scan: instances, classes or geometry"),
    "coverage": (_REAL, "share of the voxels at 5 cm that ScanNet calls furniture which have a part"),
    "objects": (_WHOLE, "objects that have parts"),
    "parts": (_WHOLE, "placed parts"),
    "voxels": (_WHOLE, "voxels with a part, at 5 cm"),
    "reason": (_TEXT, "why the user made the correction"),
    "drop": (pa.bool_(), "whether the object is left unlabelled"),
    "shift_m": (_MATRIX, "metres along the scan's x, y and z"),
    "rotate_deg": (_REAL, "degrees about the vertical through the object's centre"),
    "scale": (_MATRIX, "factors for the shape's width, height and depth"),
    "shape": (_TEXT, "PartNet's id of the annotation that replaces the object's"),
    "entry": (_TEXT, "a digest of the object's entry in ID.json, if its number is only its place there"),
    "size_cm": (_WHOLE, "the voxel size, in cm"),
    "rows": (_WHOLE, "voxels in the store"),
    "observed": (_WHOLE, "voxels within one voxel of the scan"),
    "voted": (_WHOLE, "voxels with a cad_part"),
    "labelled": (_WHOLE, "voxels with a part"),
    "bytes": (_WHOLE, "the store's size, in bytes"),
    "artifact": (_TEXT, "the Zarr group's or record's path in the store"),
    "library": (_TEXT, "the index, in the store, of the shapes that were searched"),
    "survey": (_TEXT, "the record, in the store, of the scan's counts at 5 cm"),
    "vertices": (_TEXT, "the Zarr group, in the store, of the scan's labelled vertices"),
    "source": (_TEXT, "the source's name"),
    "id": (_TEXT, "the scan or model"),
    "digest": (_TEXT, "stands for all that was read of it"),
}
_TABLES = {
    "sources": "source id digest",
    "alignments": "anno_id model_id category shapenet_from_partnet residual method artifact",
    "parts": "scene part object anno_id model_id path original_path scan_from_partnet",
    "stores": "scene size_cm rows observed voted labelled bytes artifact survey vertices",
    "objects": (
        "scene object synset model_id anno_id category status placed_by scan_from_shapenet voxels fit "
        "instance scan_from_partnet misfit_m confidence"
    ),
    "corrections": "scene object reason drop shift_m rotate_deg scale shape entry",
    "retrievals": "scene artifact library",
    "occurrences": "scene path original_path voxels",
    "scenes": "scene split room objects parts voxels coverage annotation",
}
SCHEMAS = {
    table: pa.schema(pa.field(name, _COLUMNS[name][0], metadata={"doc": _COLUMNS[name][1]}) for name in names.split())
    for table, names in _TABLES.items()
}


def describe_column(name: str) -> str | None:
    return _COLUMNS[name][1] if name in _COLUMNS else None


@dataclass(frozen=True)
class Table:
    store: Store
    kind: str
    record: Record

    @property
    def key(self) -> str:
        return self.record.name.rpartition("-")[2]

    @property
    def location(self) -> str:
        return self.store.locate(f"{self.record.name}/{self.kind}.parquet")

    @cached_property
    def arrow(self) -> pa.Table:
        """A column that the table's format lacks is there, and null."""
        table = self._open().read()
        for place, column in enumerate(SCHEMAS.get(self.kind, ())):
            if column.name not in table.column_names:
                table = table.add_column(place, column, pa.nulls(len(table), column.type))
        return table

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.arrow.to_pandas()

    def head(self, rows: int) -> pa.Table:
        """The first rows as they are stored, without decoding the others."""
        file = self._open()
        return pa.Table.from_batches(islice(file.iter_batches(rows), 1), file.schema_arrow)

    def _open(self) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self.store.read(self.record, f"{self.kind}.parquet")))


def ensure_table(store: Store, kind: str, key: str, rows: Callable[[], Iterable[dict[str, Any]]]) -> Table:
    """The table with this key, made from `rows()` unless the store has it whole.

    A kind that has a schema takes just its columns from each row; those that a row lacks are null.
    """
    name = f"tables/{kind}-{key}"
    if (record := store.record(name)) and not store.damage(record):
        return Table(store, kind, record)
    table = pa.Table.from_pylist(list(rows()), SCHEMAS.get(kind))
    pq.write_table(table, sink := pa.BufferOutputStream(), compression="zstd")
    return Table(store, kind, store.put(name, {f"{kind}.parquet": sink.getvalue().to_pybytes()}, {"rows": len(table)}))
