"""Result tables, from the scores that are stored with the runs. A cell is a mean wherever there are several seeds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scan2part_core.config.home import Home
from scan2part_training.catalog import FAMILIES, PRESETS, experiment_tables, parse_experiments
from scan2part_training.experiment.family import Family
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.metrics.scores import Scores, Table
from scan2part_training.metrics.spread import over_seeds
from scan2part_training.runs.seeds import named_runs, stored_scores
from scan2part_training.runs.storage import HomeLike
from scan2part_training.runs.sync import status

BySeed = Mapping[str, Sequence[Scores]]
"""For each row of a table, the scores of its seeds."""


def experiments_of(home: Home, family_name: str) -> list[str]:
    experiments = parse_experiments(experiment_tables(home.settings()), home.settings_file)
    return [name for name, one in experiments.items() if PRESETS[one.preset].name == family_name]


def result_sheets(home: Home, family_name: str) -> list[Sheet]:
    """An overview of a family's test scores, then the paper's tables for each of its suites in the settings."""
    family, settings = FAMILIES[family_name], home.settings()
    scores, notes = dict[str, list[Scores]](), list[str]()
    for name in experiments_of(home, family_name):
        scores[name] = stored_scores(named_runs(home, name), None, "test")
        found = status(home, name)
        notes += [f"{found.run} is out of date: {reason}." for reason in found.reasons]

    sheets = [_overview(family, scores, notes)]
    for name, table in family.suite.tables(settings).items():
        members = [member for member in family.suite.members(table, settings) if f"{name}_{member}" in scores]
        by_seed = [
            family.suite.sheets(home, name, dict(zip(members, one_seed, strict=True)))
            for one_seed in zip(*(scores[f"{name}_{member}"] for member in members), strict=False)
        ]
        spread = [f"Each figure is the mean over {len(by_seed)} seeds."] if len(by_seed) > 1 else []
        for alike in zip(*by_seed, strict=True):
            means = over_seeds([sheet.table for sheet in alike])
            sheets.append(Sheet(alike[0].title, means, alike[0].departures + spread))
    return sheets


def compare_runs(
    home: HomeLike, references: Sequence[str], version: str | None = None, split: str = "test"
) -> list[Sheet]:
    """A row for each `NAME` or `NAME@RUN`, with its scores and the settings that differ. Each family has a sheet.

    `version` is an id. By default each run's scores are those on its own version.
    """
    chosen, sheets = {reference: named_runs(Home.at(home), reference) for reference in references}, []
    for family in FAMILIES.values():
        if rows := {name: runs for name, runs in chosen.items() if runs[0].record.family == family.name}:
            scores = {name: stored_scores(runs, version, split) for name, runs in rows.items()}
            versions = {seeds[0].dataset for seeds in scores.values()}
            notes = [f"These scores come from {len(versions)} versions, whose scans and classes may differ."]
            sheet = _overview(family, scores, notes if len(versions) > 1 else [])
            table = [
                [name, *settings, *figures]
                for (name, *figures), settings in zip(
                    sheet.table, _differing_settings(list(rows.values())), strict=True
                )
            ]
            sheets.append(Sheet(f"Runs on {family.name}, on the {split} split", table, sheet.departures))
    return sheets


def _overview(family: Family, scores: BySeed, notes: list[str]) -> Sheet:
    sheet = family.overview({f"{name} {at}": one for name, seeds in scores.items() for at, one in enumerate(seeds)})
    rows, notes = iter(sheet.table), list(notes)
    table = [next(rows)]
    for name, seeds in scores.items():
        table.append([name, *over_seeds([next(rows)[1:] for _ in seeds])])
        if len(seeds) > 1:
            notes.append(f"{name} is the mean and sample standard deviation over {len(seeds)} seeds.")
        if shared := seeds[0].shared_rooms:
            notes.append(f"{name} was trained or validated on {len(shared):,} of its {seeds[0].split} rooms.")
    return replace(sheet, table=table, departures=notes)


def _differing_settings(rows: list[list[Run]]) -> Table:
    """As the settings file spells them. What else makes runs differ, their data and their code, counts as a setting."""
    settings, one_network = [], len({run.record.experiment.own_network for run, *_ in rows}) == 1
    for runs in rows:
        record, seeds = runs[0].record, sorted(run.record.experiment.seed for run in runs)
        origin = {"trained on": record.dataset, "training revision": record.training_revision}
        code = {"network's code": record.network_digest if one_network else ""}
        settings.append(record.experiment.recipe | {"seed": seeds if seeds[1:] else seeds[0]} | origin | code)
    keys = [key for key in settings[0] if any(one[key] != settings[0][key] for one in settings)]
    spelled = [[one[key] if isinstance(one[key], str) else json.dumps(one[key]) for key in keys] for one in settings]
    return [keys, *spelled]
