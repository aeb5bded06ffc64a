"""A researcher's own network, named as `module:Class`. Only `import_network` imports one, and torch is not needed."""

import ast
import importlib
import re
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.config.home import Home

REFERENCE = re.compile(r"(?!\d)\w+(\.\w+)*:\w+(\.\w+)*")
_modules_of_homes: set[str] = set()


def import_network(home: Home, reference: str) -> Any:
    """The class, from the home's folder or else the environment. `reference` must come from the home's settings."""
    module, _, name = reference.partition(":")
    while _modules_of_homes:  # they may have been edited, or belong to another home
        sys.modules.pop(_modules_of_homes.pop(), None)
    before = set(sys.modules)
    sys.path.insert(0, str(home.path))
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module)
        for attribute in name.split("."):
            found = getattr(found, attribute)
        return found
    except Exception as error:
        cause = f"the network {reference!r} cannot be imported: {type(error).__name__}: {error}"
        fix = f"correct that, or put {module.replace('.', '/')}.py with the class {name} into {home.path}"
        raise InputError(home.settings_file, cause, fix) from error
    finally:
        _modules_of_homes.update(new for new in set(sys.modules) - before if _lies_in(home, new))
        sys.path.remove(str(home.path))


def source_digest(home: Home, reference: str) -> str:
    """Of the code in the module's file, without comments and layout; "" if there is none. Nothing is imported."""
    folders, file = [str(home.path), *sys.path], None
    for name in reference.partition(":")[0].split("."):
        PathFinder.invalidate_caches()
        if (spec := PathFinder.find_spec(name, folders)) is None:
            return ""
        folders, file = list(spec.submodule_search_locations or ()), spec.origin
    with suppress(OSError, SyntaxError, ValueError):
        return digest_values(ast.unparse(ast.parse(Path(file).read_bytes())))[:12] if file else ""
    return ""


def _lies_in(home: Home, module: str) -> bool:
    top = module.partition(".")[0]
    found = sys.modules.get(top)
    places = [getattr(found, "__file__", None), *getattr(found, "__path__", ())]
    return not top.startswith("scan2part") and any(place and Path(place).parent == home.path for place in places)
