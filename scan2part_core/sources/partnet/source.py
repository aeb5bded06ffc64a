"""PartNet as a shape source."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial
from pathlib import PurePath

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_bytes, digest_values
from scan2part_core.io.files import LooseFile, Missing, Pinned, find_file
from scan2part_core.labels.retrieval.categories import CATEGORIES
from scan2part_core.sources.base import Files, Found, attempt, find_each, unwrap
from scan2part_core.sources.partnet import library, shapes
from scan2part_core.sources.partnet.meshes import read_shape
from scan2part_core.sources.protocols import Annotation, Placement, ShapeRef, ShapeSource, all_placements


class PartNet(ShapeSource):
    """PartNet's part tree and meshes for each placed shape, and for the library that retrieval searches."""

    name = "partnet"

    @property
    def in_use(self) -> bool:
        return True

    @cached_property
    def index(self) -> list[Annotation]:
        self.require()
        return shapes.read_index(self.folder, self.cache)

    @property
    def known_ids(self) -> Iterable[str]:
        return self._by_model

    def annotation(self, placement: Placement) -> Annotation | None:
        if placement.anno_id:
            return self._by_anno_id.get(placement.anno_id)
        return self._by_model.get(placement.model_id or "")

    @cached_property
    def wanted(self) -> dict[str, Annotation]:
        """The annotations that are placed and not excluded, by `owner`."""
        placed, excluded = map(self.annotation, all_placements(self.sources)), set(self.settings.sources.exclude)
        kept = {self.owner(one): one for one in set(placed) if one and one.model_id not in excluded}
        return dict(sorted(kept.items()))

    @cached_property
    def placed_models(self) -> set[str]:
        return {annotation.model_id for annotation in self.wanted.values()}

    def owner(self, annotation: Annotation) -> str:
        """Its id in `digests`: that of its model, unless it is a further annotation of that model."""
        if self._by_model[annotation.model_id] == annotation:
            return annotation.model_id
        return f"{annotation.model_id}-{annotation.anno_id}"

    def locate(self) -> Found[Files]:
        return self._locate(self.wanted)

    def extra_content(self, owner: str) -> Annotation:
        return self.wanted[owner]

    def shape(self, annotation: Annotation) -> ShapeRef | None:
        files = self.pinned.items.get(self.owner(annotation))
        return _shape(annotation, files) if files else None

    def library(self, categories: Collection[str]) -> Found[ShapeRef]:
        chosen = self._library(self._present, categories)
        found = self._locate(chosen)
        pinned, unreadable = self.cache.pin("partnet-library", found.items)
        refs = {anno_id: _shape(chosen[anno_id], files) for anno_id, files in pinned.items()}
        return Found(refs, found.faults + unreadable)

    def library_fingerprint(self) -> str:
        """An archive stands for all its shapes."""
        chosen, loose = self._library(self._present, CATEGORIES), library.loose_ids(self.folder)
        found = find_each(filter(loose.__contains__, chosen), lambda anno_id: shapes.find(self.folder, chosen[anno_id]))
        files = [file for files in found.items.values() for file in files.values()]
        files += filter(None, map(find_file, shapes.archives(self.folder)))
        return digest_bytes(ascii([chosen, [(file.name, file.stamp) for file in files]]).encode())

    def library_lacks(self, categories: Collection[str]) -> list[str]:
        """The ids of the shapes that would be in the library, if they were there."""
        present = {one.anno_id for one in self._present}
        return [anno_id for anno_id in self._library(self.index, categories) if anno_id not in present]

    @check(
        "These PartNet shapes annotate placed models, but all_valid_anno_info.txt lacks them, so those stay "
        "unlabelled. If that file is cut off, download it again."
    )
    def index_complete(self) -> list[str]:
        """PartNet's index lists the shapes that lie beside it."""
        placed = {placement.model_id for placement in all_placements(self.sources)}
        unannotated = placed - {None, *self._by_model, *self.settings.sources.exclude}
        unlisted = shapes.unlisted(self.folder, self.index) if unannotated else []
        return [annotation.anno_id for annotation in unlisted if annotation.model_id in unannotated]

    def _locate(self, wanted: Mapping[str, Annotation]) -> Found[Files]:
        loose = {owner: attempt(shapes.find, self.folder, annotation) for owner, annotation in wanted.items()}
        anno_ids = {owner: wanted[owner].anno_id for owner in loose if isinstance(loose[owner], Missing)}
        zipped = shapes.find_zipped(self.folder, anno_ids.values(), self.cache) if anno_ids else {}
        return find_each(loose, lambda owner: dict(unwrap(zipped.get(anno_ids.get(owner, ""), loose[owner]))))

    def _library(self, annotations: Iterable[Annotation], categories: Collection[str]) -> dict[str, Annotation]:
        chosen = library.choose((one for one in annotations if one.category in categories), self.settings)
        return {one.anno_id: one for one in chosen}

    @cached_property
    def _present(self) -> list[Annotation]:
        """The index lists all of PartNet, of which a folder often has only some. It may also lack a user's own."""
        anno_ids = library.loose_ids(self.folder) | library.zipped_ids(self.folder, self.cache)
        return [one for one in self.index if one.anno_id in anno_ids] + shapes.unlisted(self.folder, self.index)

    @cached_property
    def _by_model(self) -> dict[str, Annotation]:
        return shapes.choose(self.index)

    @cached_property
    def _by_anno_id(self) -> dict[str, Annotation]:
        return {annotation.anno_id: annotation for annotation in self.index}


def _shape(annotation: Annotation, files: dict[str, Pinned]) -> ShapeRef:
    digest = digest_values({role: file.digest for role, file in files.items()}, annotation)
    tree = files[shapes.TREE].file
    as_published = not isinstance(tree, LooseFile) or shapes.is_marked_as_published(tree)
    folder, read = str(PurePath(tree.name).parent / "objs"), partial(read_shape, annotation, files)
    return ShapeRef(annotation, digest, folder, read, as_published, list(files.values()))
