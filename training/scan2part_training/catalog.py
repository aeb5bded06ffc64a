"""The families of experiments, and the `[experiments.NAME]` tables of the settings."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from scan2part_core.base.errors import InputError, InputErrors, Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.section import validate
from scan2part_core.config.settings import Settings
from scan2part_training.experiment.family import Family
from scan2part_training.experiment.settings import NAME, BaseExperiment, preset_of
from scan2part_training.experiment.suite import Tables
from scan2part_training.points.family import PointFamily
from scan2part_training.voxels.family import VoxelFamily
from scan2part_training.voxels.recipes import PAPER_PRESET
from scan2part_training.voxels.recipes import PRESETS as VOXEL_PRESETS

_ALL: list[Family] = [
    VoxelFamily(),
    PointFamily(),
]

FAMILIES = {family.name: family for family in _ALL}
PRESETS = {preset: family for family in _ALL for preset in family.presets}
"""The family of each preset."""
DEFAULT_PRESET = "tuned"
_SUITES = {family.suite.preset: family.suite for family in _ALL}


def suite_members(settings: Settings) -> dict[str, Tables]:
    """For each suite NAME in the settings, the tables of its members NAME_MEMBER."""
    return {
        name: {f"{name}_{member}": keys for member, keys in suite.members(table, settings).items()}
        for suite in _SUITES.values()
        for name, table in suite.tables(settings).items()
    }


def experiment_tables(settings: Settings) -> dict[str, dict[str, Any]]:
    """The settings' experiments, with each suite NAME as its members NAME_MEMBER, and with the protocol's defaults.

    A table with a member's name applies to that one.
    """
    tables = {name: table for name, table in settings.experiments.items() if preset_of(table) not in _SUITES}
    for members in suite_members(settings).values():
        for name, keys in members.items():
            tables[name] = keys | tables.get(name, {})
    if settings.protocol == "paper":
        for name, table in tables.items():
            if preset_of(table) in ("", *VOXEL_PRESETS):
                tables[name] = {"preset": PAPER_PRESET, "view": "objects"} | table
    return tables


def parse_experiments(tables: Mapping[str, Mapping[str, Any]], file: object) -> dict[str, BaseExperiment]:
    """Every experiment of `experiment_tables`, or `InputErrors` with all that is wrong in them."""
    experiments, faults = dict[str, BaseExperiment](), list[InputError]()
    for name, table in tables.items():
        try:
            _check_name(name, tables, file)
            experiments[name] = _parse(name, table, file)
            _check_init(name, tables, file)
        except InputError as fault:
            faults.append(fault)
        except InputErrors as found:
            faults += found.faults
    if faults:
        raise InputErrors(faults)
    return experiments


def find_experiment(home: Home, name: str) -> BaseExperiment:
    """One experiment of a home's settings. A mistake in another does not matter."""
    tables = experiment_tables(home.settings())
    if "@" in name:
        raise Scan2PartError(f"{name} names a run, which never changes. Name its experiment, {name.partition('@')[0]}.")
    if name not in tables and (members := suite_members(home.settings()).get(name)):
        cause = f"{name!r} stands for all the paper's experiments"
        raise InputError(home.settings_file, cause, f"name one, such as {next(iter(members))}")
    if name not in tables:
        nearest = "".join(f"did you mean {other}? If not, " for other in difflib.get_close_matches(name, tables, 1))
        fix = f'{nearest}add a table [experiments.{name}] with a line such as preset = "tuned"'
        raise InputError(home.settings_file, f"it has no experiment {name!r}", fix)
    _check_name(name, tables, home.settings_file)
    _check_init(name, tables, home.settings_file)
    return _parse(name, tables[name], home.settings_file)


def saved_experiment(home: Home, name: str) -> BaseExperiment | None:
    """None if the home has no settings for it, as for a run that was copied there."""
    is_saved = home.settings_file.exists() and name in experiment_tables(home.settings())
    return find_experiment(home, name) if is_saved else None


def _check_init(name: str, tables: Mapping[str, Mapping[str, Any]], file: object) -> None:
    """An experiment that started from its own newest run would be out of date as soon as it was trained."""
    chain = [name]
    while (parent := str(tables[chain[-1]].get("init", "")).strip()) in tables and parent not in chain:
        chain.append(parent)
    if parent == name:
        cause = f"experiments.{name}.init leads back to itself: {' starts from '.join([*chain, name])}"
        raise InputError(file, cause, "name one run, as NAME@RUN, or another experiment")


def _check_name(name: str, tables: Mapping[str, object], file: object) -> None:
    """A name becomes part of two assets' names, and a folder on disks that may ignore case."""
    if not NAME.fullmatch(name):
        fixed = re.sub(r"\W", "_", name, flags=re.ASCII)[:64] or "mine"
        cause = f"the experiment's name {name!r} is not 1 to 64 letters, digits and underscores"
        raise InputError(file, cause, f"write [experiments.{fixed}]")
    if len(twins := [other for other in tables if other.lower() == name.lower()]) > 1:
        raise InputError(file, f"the experiments {' and '.join(twins)} differ only in letter case", "rename one")


def _parse(name: str, table: Mapping[str, Any], file: object) -> BaseExperiment:
    if (preset := preset_of(table, DEFAULT_PRESET)) not in PRESETS:
        known = [*PRESETS, *_SUITES]
        [nearest] = difflib.get_close_matches(preset, known, 1, 0)
        cause = f"experiments.{name}.preset is {table['preset']!r}, which is not a preset"
        raise InputError(file, cause, f'did you mean "{nearest}"? The presets are {", ".join(known)}')
    family = PRESETS[preset]
    return validate(family.settings, {**family.presets[preset], **table, "preset": preset}, file, f"experiments.{name}")
