"""What the UI shows beside an asset. Users' text goes into tables and text, never into Markdown."""

from collections.abc import Callable
from typing import Any

import dagster as dg
import pandas as pd

from scan2part_core.base.digest import digest_values
from scan2part_core.config.home import Home
from scan2part_core.io.cache import read_cached, write_cached
from scan2part_core.pictures.charts import data_url
from scan2part_core.store.tables import SCHEMAS, Table

PREVIEW_ROWS = 50


def preview(frame: pd.DataFrame, most: int = PREVIEW_ROWS) -> dg.MetadataValue:
    """The first rows, without matrices."""
    shown = frame.head(most).drop(columns=[name for name in frame if "_from_" in str(name)])
    rows = shown.astype(object).where(shown.notna(), None).to_dict("records")
    schema = dg.TableSchema([dg.TableColumn(str(name), str(dtype)) for name, dtype in shown.dtypes.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)


def of_table(table: Table, shown: pd.DataFrame | None = None) -> dict[str, Any]:
    """A table's schema, size and place, and a preview of it or of `shown`."""
    columns = [
        dg.TableColumn(field.name, str(field.type), field.metadata[b"doc"].decode()) for field in SCHEMAS[table.kind]
    ]
    return {
        "dagster/row_count": table.record.meta["rows"],
        "dagster/column_schema": dg.TableSchema(columns),
        "dagster/uri": table.location,
        "preview": preview(table.arrow.slice(0, PREVIEW_ROWS).to_pandas() if shown is None else shown),
    }


def chart(home: Home, key: object, draw: Callable[[], bytes]) -> dg.MetadataValue:
    """A picture, drawn only once for each `key`: drawing would double the time of a build with nothing to do."""
    file = home.cache / "charts" / f"{digest_values(key)}.png"
    if not (png := read_cached(file)):
        write_cached(file, png := draw())
    return picture(png)


def picture(png: bytes) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![chart]({data_url(png)})")
