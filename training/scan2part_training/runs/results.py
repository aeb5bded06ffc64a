"""Result tables, from the scores that are stored with each experiment's newest run."""

from dataclasses import replace

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_training.catalog import FAMILIES, PRESETS, experiment_tables, parse_experiments
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.metrics.scores import Scores
from scan2part_training.runs.storage import read_scores
from scan2part_training.runs.sync import status


def experiments_of(home: Home, family_name: str) -> list[str]:
    experiments = parse_experiments(experiment_tables(home.settings()), home.settings_file)
    return [name for name, one in experiments.items() if PRESETS[one.preset].name == family_name]


def result_sheets(home: Home, family_name: str) -> list[Sheet]:
    """An overview of a family's test scores, then the paper's tables for each of its suites in the settings."""
    family, settings = FAMILIES[family_name], home.settings()
    scores, notes = dict[str, Scores](), list[str]()
    for name in experiments_of(home, family_name):
        found = status(home, name)
        stored = read_scores(found.run, found.run.record.dataset, "test") if found.run else None
        if not isinstance(stored, family.scores):
            raise Scan2PartError(f"{name} has no test scores. Train and evaluate it, or run the whole job.")
        scores[name] = stored
        notes += [f"{found.run} is out of date: {reason}." for reason in found.reasons]
        if stored.shared_rooms:
            notes.append(f"{name} was trained or validated on {len(stored.shared_rooms):,} of its test rooms.")

    sheets = [replace(family.overview(scores), departures=notes)]
    for name, table in family.suite.tables(settings).items():
        members = [member for member in family.suite.members(table, settings) if f"{name}_{member}" in scores]
        sheets += family.suite.sheets(home, name, {member: scores[f"{name}_{member}"] for member in members})
    return sheets
