"""Which checks follow which stage, and the publication that depends on them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.revision import code_revision
from scan2part_core.config.settings import SOURCES
from scan2part_core.dataset.version import Dataset
from scan2part_core.sources.partnet import shapes as partnet
from scan2part_core.sources.scannet.scans import LABELS
from scan2part_core.stages import checks
from scan2part_core.stages.build import SECTIONS, Build
from scan2part_core.stages.checks import Finding
from scan2part_core.store.artifacts import Damaged
from scan2part_core.store.versions import Publication


@dataclass(frozen=True)
class Check:
    stage: str
    description: str
    ask: Callable[[Build], Finding]
    may_block: bool = False  # if it does, the stages after this one need not run


def publish(build: Build) -> tuple[Publication, bool]:
    """Run whatever stage has not run, and publish unless a check blocks. Also tells whether the version is new."""
    manifest = build.manifest
    findings = (check.ask(build) for check in CHECKS.values())
    if blocking := [finding for finding in findings if finding.blocking and not finding.passed]:
        raise Scan2PartError("\n".join(map(str, blocking)))
    fingerprints = {name: build.fingerprint(name) for name in (*SECTIONS, *SOURCES)}
    publication = Publication(
        manifest.id, code_revision(), str(build.home.path), build.run_id, build.overrides, fingerprints
    )
    return publication, build.versions.publish(manifest, publication)


def _exclusions_known(build: Build) -> Finding:
    entries = build.sources.entries
    listed = (entry.get("aligned_models") for entry in entries.values())
    models = (model for models in listed if isinstance(models, list) for model in models if isinstance(model, dict))
    known = {*entries, *(str(model.get("id_cad")).lower() for model in models)}
    return checks.exclusions_known(build.settings.sources.exclude, known)


def _labels_present(build: Build) -> Finding:
    scans = build.sources.located("scannet").items
    return checks.scannet_labels_present(scene for scene, files in scans.items() if LABELS not in files)


def _nothing_vanished(build: Build) -> Finding:
    vanished: set[str] = set()
    if latest := build.versions.latest(own=True):
        with suppress(Damaged):  # this build is what repairs that
            vanished = _vanished(Dataset(build.store, latest.version), build)
    return checks.nothing_vanished(vanished, attended=build.attended)


def _vanished(before: Dataset, build: Build) -> set[str]:
    """What the settings leave out has not vanished, and nor has a model that no chosen scan holds."""
    sources, now = build.sources, build.alignments.frame
    scans = set(before.scenes.scene) - set(sources.scenes) if isinstance(sources.settings.scenes, str) else set()
    labelled = set(before.alignments.model_id[before.alignments.residual <= checks.REJECTED_RESIDUAL])
    usable = set(sources.annotations) - set(now.model_id[now.residual > checks.REJECTED_RESIDUAL])
    models = (labelled & set(sources.synsets)) - usable
    labels = (
        {"ScanNet's label files"} if before.manifest.scannet_labels and not _labels_present(build).passed else set()
    )
    return (scans | models | labels) - set(sources.settings.exclude)


def _index_complete(build: Build) -> Finding:
    sources = build.sources
    unannotated = set(sources.synsets) - set(sources.annotations) - set(sources.settings.exclude)
    unlisted = partnet.unlisted(sources.folders["partnet"], sources.index) if unannotated else []
    return checks.index_complete(annotation.anno_id for annotation in unlisted if annotation.model_id in unannotated)


def _original_names_present(build: Build) -> Finding:
    shapes = build.sources.located("partnet").items if build.settings.taxonomy.preset == "paper" else {}
    without = (
        build.sources.annotations[model].anno_id
        for model, files in shapes.items()
        if partnet.ORIGINAL_TREE not in files
    )
    return checks.original_names_present(without)


def _sets_filled(build: Build) -> Finding:
    split = build.settings.split
    return checks.sets_filled(build.scenes.frame, (1, split.val, split.test or len(split.test_list)))


CHECKS = {
    "scannet_labels_present": Check("scannet", "The scans have ScanNet's label files.", _labels_present),
    "sources_complete": Check(
        "catalog",
        "Every file that the build needs is there. If not, the sound scans are built, but no version.",
        lambda build: checks.sources_complete(build.catalog.faults),
    ),
    "exclusions_known": Check("catalog", "Every excluded id names a scan or a model.", _exclusions_known),
    "index_complete": Check("catalog", "PartNet's index lists the shapes that lie beside it.", _index_complete),
    "nothing_vanished": Check(
        "shape_alignments",
        "The sources still have all that the latest version has. If not, an automatic build stops.",
        _nothing_vanished,
        may_block=True,
    ),
    "shapes_match": Check(
        "shape_alignments",
        "Each PartNet shape coincides with its ShapeNet model.",
        lambda build: checks.shapes_match(build.alignments.frame),
    ),
    "objects_fit": Check(
        "occurrences", "The scan shows each placed object.", lambda build: checks.objects_fit(build.objects.frame)
    ),
    "scans_fit": Check(
        "occurrences",
        "Each scan's mesh and furniture are in one frame.",
        lambda build: checks.scans_fit(build.objects.frame),
        may_block=True,
    ),
    "classes_kept": Check(
        "taxonomy",
        "The threshold leaves a class.",
        lambda build: checks.classes_kept(build.taxonomy, build.settings.taxonomy.threshold),
    ),
    "original_names_present": Check(
        "taxonomy", "The paper's classes, if chosen, find the names that they use.", _original_names_present
    ),
    "rooms_in_one_set": Check(
        "split",
        "No room has scans in two sets.",
        lambda build: checks.rooms_in_one_set(build.scenes.frame, allowed=build.settings.split.preset == "authors"),
        may_block=True,
    ),
    "sets_filled": Check("split", "Every set has a room.", _sets_filled),
    "furniture_labelled": Check(
        "dataset",
        "Parts cover what ScanNet calls furniture.",
        lambda build: checks.furniture_labelled(build.scenes.frame),
    ),
    "classes_balanced": Check(
        "dataset",
        "The test set has its share of each common class.",
        lambda build: checks.classes_balanced(build.class_spread, (build.scenes.frame.split == "test").mean()),
    ),
    "classes_in_every_set": Check(
        "dataset",
        "Every class occurs in every set.",
        lambda build: checks.classes_in_every_set(build.class_spread, build.scenes.frame),
    ),
}
