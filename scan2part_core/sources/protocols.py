"""The three things that a source can give: scans, part-annotated shapes, and which shape stands where.

A source may follow several protocols. What they return can be sent to a worker, and is read there.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import MarkedObject, Scan
from scan2part_core.io.files import Pinned
from scan2part_core.labels.retrieval.categories import kind_of
from scan2part_core.sources.base import FileSource, Found, Source, Sources


class Frames(Protocol):
    """A scan's depth frames."""

    def fuse(self, labelled: Scan) -> tuple[Scan, int]:
        """Their surface, with the labels of the nearest vertices of `labelled`; and how many frames had no pose."""

    def check(self) -> None:
        """Read them all, and raise an `InputError` if that fails."""


@dataclass(frozen=True)
class ScanRef:
    """A scan that has been found but not read."""

    room: str  # scans of one room share a split
    file: str  # what an error about its geometry names
    read: Callable[[], Scan]  # upright, in metres
    has_label_file: bool = False
    frames: Frames | None = None  # if given, their surface is voxelized in place of the scan's own
    marked: Sequence[MarkedObject] = ()  # needed only if some are boxes, which then bound their labels


class ScanSource(FileSource):
    """Gives scans. `locate` should find the files of `scenes`."""

    @abstractmethod
    def list_scenes(self) -> Collection[str]:
        """The id of every scan that it offers."""

    @abstractmethod
    def scan(self, scene: str, files: dict[str, Pinned]) -> ScanRef: ...

    @property
    def marks_objects(self) -> bool:
        """May `marked` give any? No file is read to tell."""
        return False

    @property
    def marked(self) -> dict[str, list[MarkedObject]]:
        """For each sound scan, the objects that need a shape, unless a placement covers them."""
        return {}

    @cached_property
    def known_ids(self) -> Collection[str]:
        return self.list_scenes()

    @cached_property
    def scenes(self) -> list[str]:
        """Those that `[sources] scenes` and `exclude` leave."""
        return sorted(filter(self.settings.sources.selects, self.known_ids))


@dataclass(frozen=True)
class Placement:
    """An object of a scan. It names a model that some shape annotates, or else a shape itself."""

    number: int  # in its scan
    placed_by: str
    scan_from_object: np.ndarray  # from the frame of the model or shape that it names
    model_id: str | None = None
    synset: str | None = None
    anno_id: str | None = None
    instance: int = -1  # in `Scan.instance`, if it is known
    confidence: float | None = None  # if it was placed by a search
    entry: str = ""  # if its number is only its place in a list that users edit: a digest of what stands there


class PlacementSource(Source):
    """Says which shape stands where. Its `digests` are by scan, and stand for that scan's placements."""

    @property
    @abstractmethod
    def placements(self) -> dict[str, list[Placement]]:
        """The objects of each chosen scan whose record is sound."""

    @property
    def unsound_scenes(self) -> Collection[str]:
        """The chosen scans whose record is among its faults."""
        return ()

    def model_mesh(self, model_id: str) -> Pinned | None:
        """The OBJ file of a model that it places, onto which that model's shape is aligned. None if that is bad."""
        return None


class Annotation(NamedTuple):
    anno_id: str
    category: str
    model_id: str


@dataclass(frozen=True)
class ShapePart:
    path: str  # the category, then the names below the root of the part tree
    nodes: tuple[int, ...]  # for each step of the path, a number that tells its node from all others in the shape
    original_path: str  # the same two in the tree before merging, whose names the paper's classes use
    original_nodes: tuple[int, ...]
    mesh: Mesh


@dataclass(frozen=True)
class Shape:
    parts: list[ShapePart]
    surface: Mesh  # all its meshes, even those of no part
    absent: list[str]  # the files that its tree lists, and that are not there
    has_original_tree: bool  # if not, the original paths are the merged ones


@dataclass(frozen=True)
class ShapeRef:
    """A shape that has been found but not read."""

    annotation: Annotation
    digest: str
    folder: str  # what an error about its meshes names
    read: Callable[[], Shape]
    as_published: bool  # is it known that no file was lost on the way from its publisher?
    files: Collection[Pinned] = ()


class ShapeSource(FileSource):
    """Gives part-annotated shapes."""

    @classmethod
    def needs(cls, kinds: Sequence[type[Source]]) -> list[str]:
        return [kind.name for kind in kinds if issubclass(kind, PlacementSource)]

    @abstractmethod
    def annotation(self, placement: Placement) -> Annotation | None:
        """The annotation that a placement names, directly or through its model."""

    @abstractmethod
    def shape(self, annotation: Annotation) -> ShapeRef | None:
        """None if its files are missing or bad."""

    def library(self, categories: Collection[str]) -> Found[ShapeRef]:
        """The shapes of these categories that retrieval may choose from, by annotation id."""
        return Found({})

    def library_fingerprint(self) -> str:
        """Differs whenever `library` may, yet reads no mesh."""
        return ""


def known_scenes(sources: Sources) -> set[str]:
    """The id of every scan that is on offer, chosen or not, in lower case."""
    return {scene.lower() for source in sources.each(ScanSource) for scene in source.known_ids}


def chosen_scenes(sources: Sources) -> list[str]:
    return [scene for source in sources.each(ScanSource) for scene in source.scenes]


def marked_objects(sources: Sources) -> dict[str, list[MarkedObject]]:
    return {scene: objects for source in sources.each(ScanSource) for scene, objects in source.marked.items()}


def marked_categories(sources: Sources) -> set[str]:
    """Those of which the library should have shapes."""
    kinds = {kind_of(one.name, one.nyu40) for objects in marked_objects(sources).values() for one in objects}
    return {kind.category for kind in kinds if kind}


def all_placements(sources: Sources) -> list[Placement]:
    scans = (objects for source in sources.each(PlacementSource) for objects in source.placements.values())
    return [placement for objects in scans for placement in objects] + replacement_shapes(sources)


def replacement_shapes(sources: Sources) -> list[Placement]:
    """The shapes that corrections name. Their poses follow from the objects that they replace."""
    named = (one for one in sources.settings.corrections if one.shape and sources.settings.sources.selects(one.scene))
    return [Placement(one.object, "user", np.eye(4), anno_id=one.shape) for one in named]
