"""The scores of many experiments side by side, and the paper's Tables 2, 3, 4 and 6."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.dataset.version import Dataset
from scan2part_training.data.levels import LEVELS, column
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.metrics.scores import Table
from scan2part_training.metrics.semantic import mean_of_known
from scan2part_training.voxels import published
from scan2part_training.voxels.published import Figures
from scan2part_training.voxels.recipes import GRAINS, PRESETS, SUITE, Experiment
from scan2part_training.voxels.record import Evaluation

_PUBLISHED_SCANS = 296
_OURS, _THEIRS, _PRINTED = "ours", "authors' scoring", "published"
_TITLES = {
    "dense": "dense 3D CNN",
    "sparseconvnet": "SparseConvNet",
    "plain": "Res16UNet34C, no colour",
    "colour": "Res16UNet34C, colour",
    "mtt_12": "multi-task, balanced",
    "mtt_123_fine": "multi-task, fine",
    "mtt_123_coarse": "multi-task, coarse",
}
_ALWAYS = [
    "Parts vote by surface area, where the authors count vertices; distances come from the scan's mesh or frames.",
    "Batches are filled by voxel count, and the epoch is chosen on rooms that are held out of training.",
]


def overview(scores: Mapping[str, Evaluation]) -> Sheet:
    heading = ["experiment", "version", "data", "view", "cm"]
    heading += [f"{score} {level}" for score in ("mIoU", "AP50") for level in LEVELS] + ["mean mIoU", "agreement"]
    rows = [
        [
            *(name, one.dataset, "simulated" if one.simulated else "real", one.view, one.size_cm),
            *(*one.miou.values(), *map(one.ap50.get, LEVELS), one.mean_miou, one.agreement),
        ]
        for name, one in scores.items()
    ]
    return Sheet("Experiments, on the test split", [heading, *rows], [])


class PaperTables:
    """`scores` is by member of `SUITE`; those at 2 cm may be absent. `name` is that of their table in the settings."""

    def __init__(self, scores: Mapping[str, Evaluation], dataset: Dataset, name: str = "paper") -> None:
        if others := sorted({one.dataset for one in scores.values()} - {dataset.version}):
            raise Scan2PartError(
                f"The paper's experiments were scored on several versions: {', '.join([dataset.version, *others])}. "
                "Run `scan2part results` again, to bring them to one."
            )
        self.scores, self.dataset, self.name = scores, dataset, name
        self.comparable = dataset.follows_paper and not dataset.simulated
        found = dataset.taxonomy.classes(1)
        self.categories = published.CATEGORIES if dataset.follows_paper else found

    def sheets(self) -> list[Sheet]:
        return [self.instances(), self.hierarchies(), self.methods(), self.sizes()]

    def instances(self) -> Sheet:
        rows: Table = [["level", "score", *self.categories, "mean"]]
        for (level, one), printed in zip(self._by_level("instances").items(), published.INSTANCES, strict=True):
            found, theirs = one.instances[level], one.authors.precision_given_true_classes[level]
            lines = {
                "AP50": self._by_category(found.classes, found.class_ap),
                "precision": self._by_category(found.classes, found.class_precision),
                "recall": self._by_category(found.classes, found.class_recall),
                "precision given true classes": self._by_category(found.classes, theirs),
            }
            rows += self._rows([level], lines, printed)
        notes = [
            'The published "AP" is precision given true classes. Its class names are off by one in the authors\' code.',
            "Each model also learns its level's classes, so that AP50, precision and recall need no ground truth.",
            "Mean-shift starts from every fifth voxel at 5 cm, and clusters under 10 voxels are dropped.",
        ]
        return self._sheet("Table 2: instances", rows, ["instances"], notes)

    def hierarchies(self) -> Sheet:
        rows: Table = [["method", "level", "score", *self.categories, "mean"]]
        members = {"flat": "colour", "top-down": "top_down", "bottom-up": "bottom_up"}
        for method, member in members.items():
            levels = self._by_level(member)
            for (level, one), printed in zip(levels.items(), published.HIERARCHIES[method], strict=True):
                found = one.levels[level]
                lines = {
                    "IoU": self._by_category(found.classes, found.iou),
                    "accuracy": self._by_category(found.classes, found.accuracy),
                }
                if given := one.authors.iou_given_true_parent.get(level):
                    lines["IoU given the true parent"] = self._by_category(found.classes, given)
                elif self.dataset.follows_paper:
                    lines["IoU, absent classes as 0"] = self._by_category(found.classes, [x or 0.0 for x in found.iou])
                rows += self._rows([method, level], lines, printed)
            mean = mean_of_known([one.miou[level] for level, one in levels.items()])
            rows.append([method, "all", "IoU", *[None] * len(self.categories), mean])
        notes = [
            "The published top-down figures are given the true parent.",
            "Bottom-up takes parents from the taxonomy; the authors' own table gives most classes a wrong one.",
        ]
        return self._sheet("Table 3: hierarchical segmentation", rows, members.values(), notes)

    def methods(self) -> Sheet:
        notes = [
            "The paper does not say which of these use colour: here the multi-task models do; the baselines do not.",
            "The dense network is not in the authors' code. Ours follows the paper, and labels whole scans.",
        ]
        return self._sheet("Table 4: networks, colour and losses", self._method_rows(_TITLES), _TITLES, notes)

    def sizes(self) -> Sheet:
        titles = {"plain": "5 cm"} | ({"2cm": "2 cm"} if self._members("2cm") else {})
        notes = [] if "2cm" in titles else ["There is no row for 2 cm: add 2 to [voxels] sizes_cm, and build."]
        return self._sheet("Table 6: voxel size", self._method_rows(titles), titles, notes)

    def _method_rows(self, titles: Mapping[str, str]) -> Table:
        rows: Table = [
            ["method", "score", *(f"{name} {level}" for name in ("mIoU", "per-object IoU") for level in LEVELS)]
        ]
        for member, title in titles.items():
            objects = self._trained(member, lambda one: one.object_iou)
            lines = {_OURS: self._trained(member, lambda one: one.miou) + objects}
            if self.dataset.follows_paper:
                lines[_THEIRS] = (
                    self._trained(member, lambda one: one.authors.miou_with_absent_classes_as_zero) + objects
                )
            rows += self._rows([title], lines, published.METHODS[member])
        return rows

    def _trained(self, member: str, pick: Callable[[Evaluation], Mapping[str, float | None]]) -> Figures:
        """A score at each level that the member learns."""
        levels = self._by_level(member).items()
        return [pick(one)[level] if one.recipe["loss_weights"][column(level)] else None for level, one in levels]

    def _members(self, member: str) -> list[str]:
        """One model for all levels, or one for each."""
        return [name for name in (member, *(f"{member}_{grain}" for grain in GRAINS)) if name in self.scores]

    def _by_level(self, member: str) -> dict[str, Evaluation]:
        return {level: self.scores[name] for level, name in zip(LEVELS, self._members(member) * 3, strict=False)}

    def _by_category(self, classes: Sequence[str], values: Figures) -> Figures:
        """The mean over each category's classes, and then over all classes."""
        groups = defaultdict[str, Figures](list)
        for name, value in zip(classes, values, strict=True):
            groups[name.partition("/")[0]].append(value)
        return [*(mean_of_known(groups[name]) for name in self.categories), mean_of_known(values)]

    def _rows(self, lead: list[str], lines: dict[str, Figures], printed: Figures) -> Table:
        lines = lines | ({_PRINTED: printed} if self.comparable else {})
        return [[*lead, score, *figures] for score, figures in lines.items()]

    def _sheet(self, title: str, rows: Table, members: Iterable[str], notes: list[str]) -> Sheet:
        names = [name for member in members for name in self._members(member)]
        departures = [*self._data_departures(), *self._recipe_departures(names), *notes, *_ALWAYS]
        if self.name != "paper":
            title += f" ({self.name})"
        if self.dataset.simulated:
            title += ", on simulated rooms"
        return Sheet(title, rows, departures)

    def _data_departures(self) -> Iterator[str]:
        if self.dataset.simulated:
            yield "The rooms are simulated, so the published figures are not shown."
        if not self.dataset.follows_paper:
            yield 'The version lacks protocol = "paper", so its labels, classes and split are not the paper\'s.'
        elif (scans := next(iter(self.scores.values())).scans) != _PUBLISHED_SCANS:
            yield f"The test split has {scans:,} scans, and the authors' has {_PUBLISHED_SCANS}."

    def _recipe_departures(self, names: list[str]) -> Iterator[str]:
        changed = defaultdict[str, list[str]](list)
        for name in names:
            paper = Experiment.model_validate(PRESETS[SUITE[name]["preset"]] | SUITE[name]).recipe
            for key, value in self.scores[name].recipe.items():
                if key != "seed" and value != paper[key]:
                    changed[f"{key} = {value}"].append(name)
        for change, members in changed.items():
            yield f"{change} is not the paper's, in {'all' if members == names else ', '.join(members)}."
