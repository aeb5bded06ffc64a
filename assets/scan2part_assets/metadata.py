"""What the UI shows beside an asset. Users' text goes into tables and text, never into Markdown."""

from collections.abc import Callable
from typing import Any

import dagster as dg
import pandas as pd

from scan2part_core.base.digest import digest_values
from scan2part_core.config.home import Home
from scan2part_core.io.cache import read_cached, write_cached
from scan2part_core.pictures.charts import data_url
from scan2part_core.store.tables import Table, describe_column

PREVIEW_ROWS = 50
_WITH_UNITS = {
    "voxels": "voxels (at 5 cm)",
    "residual": "residual (share of the diagonal)",
    **{name: f"{name} (share of voxels)" for name in ("fit", "coverage")},
    **{name: f"{name} (voxels)" for name in ("rows", "observed", "voted", "labelled")},
}


def preview(title: str, frame: pd.DataFrame, total: int | None = None) -> dict[str, dg.MetadataValue]:
    """The first rows of a table, if it has any. The title of one that is cut says so."""
    shown, total = frame.head(PREVIEW_ROWS), len(frame) if total is None else total
    cut = f" ({len(shown)} of {total:,})" if total > len(shown) else ""
    return {title + cut: _table(shown.drop(columns=[name for name in frame if "_from_" in str(name)]))} if total else {}


def whole_table(title: str, rows: list[list[Any]]) -> dict[str, dg.MetadataValue]:
    """The first row is the heading."""
    return {title: _table(pd.DataFrame(rows[1:], columns=rows[0]).round(3))}


def of_table(table: Table, shown: pd.DataFrame | None = None) -> dict[str, Any]:
    """A stored table's schema, size and place, and a preview of it or of `shown`."""
    head, rows = table.head(PREVIEW_ROWS), table.record.meta["rows"]
    columns = [dg.TableColumn(field.name, str(field.type), describe_column(field.name)) for field in head.schema]
    return {
        "dagster/row_count": rows,
        "dagster/column_schema": dg.TableSchema(columns),
        "dagster/uri": table.location,
        **preview("preview", head.to_pandas() if shown is None else shown, rows),
    }


def _table(frame: pd.DataFrame) -> dg.MetadataValue:
    frame = frame.rename(columns=_WITH_UNITS)
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    columns = [
        dg.TableColumn(str(name), str(dtype), describe_column(str(name))) for name, dtype in frame.dtypes.items()
    ]
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], dg.TableSchema(columns))


def chart(home: Home, key: object, draw: Callable[[], bytes]) -> dg.MetadataValue:
    """A picture, drawn only once for each `key`: drawing would double the time of a build with nothing to do."""
    file = home.cache / "charts" / f"{digest_values(key)}.png"
    if not (png := read_cached(file)):
        write_cached(file, png := draw())
    return picture(png)


def picture(png: bytes) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![chart]({data_url(png)})")
