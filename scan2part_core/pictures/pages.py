"""Self-contained HTML pages. Whatever a template prints is escaped."""

from pathlib import Path

import jinja2

from scan2part_core.base.errors import InputError
from scan2part_core.base.output import existing_bytes, write_whole

_OPENING = b"<!doctype html>\n<!-- Written by scan2part -->\n"


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,.0f}".format, "percent": "{:.0%}".format}
    return _OPENING.decode() + environment.get_template(template).render(values)


def page_path(path: Path | str) -> Path:
    """The absolute path, if a page may be written there: only an empty file or an earlier page is replaced."""
    path = Path(path).resolve()
    if path.suffix.lower() not in (".html", ".htm", ""):
        raise InputError(path, f"the page is HTML, not {path.suffix}", "choose a name that ends in .html")
    if existing_bytes(path, len(_OPENING)) not in (None, b"", _OPENING):
        raise InputError(path, "it exists, and is not a page that scan2part wrote", "choose another name")
    return path


def write_page(page: str, path: Path | str) -> Path:
    """Save a page at `page_path(path)`, and return that."""
    path = page_path(path)
    write_whole(path, page.encode(errors="replace"), place="file with --out")
    return path
