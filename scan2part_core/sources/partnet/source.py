"""PartNet as a shape source."""

from functools import cached_property, partial
from pathlib import PurePath

from scan2part_core.base.checks import check
from scan2part_core.io.files import LooseFile, Missing
from scan2part_core.sources.base import Files, Found, attempt, find_each, unwrap
from scan2part_core.sources.partnet import shapes
from scan2part_core.sources.partnet.meshes import read_shape
from scan2part_core.sources.protocols import Annotation, Placement, ShapeRef, ShapeSource, all_placements


class PartNet(ShapeSource):
    """PartNet's part tree and meshes for each placed shape."""

    name = "partnet"

    @property
    def in_use(self) -> bool:
        return True

    @cached_property
    def index(self) -> list[Annotation]:
        self.require()
        return shapes.read_index(self.folder, self.cache)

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
        loose = {owner: attempt(shapes.find, self.folder, annotation) for owner, annotation in self.wanted.items()}
        anno_ids = {owner: self.wanted[owner].anno_id for owner in loose if isinstance(loose[owner], Missing)}
        zipped = shapes.find_zipped(self.folder, anno_ids.values(), self.cache) if anno_ids else {}
        return find_each(loose, lambda owner: dict(unwrap(zipped.get(anno_ids.get(owner, ""), loose[owner]))))

    def extra_content(self, owner: str) -> Annotation:
        return self.wanted[owner]

    def shape(self, annotation: Annotation) -> ShapeRef | None:
        if not (files := self.pinned.items.get(owner := self.owner(annotation))):
            return None
        tree = files[shapes.TREE].file
        as_published = not isinstance(tree, LooseFile) or shapes.is_marked_as_published(tree)
        folder = str(PurePath(tree.name).parent / "objs")
        return ShapeRef(annotation, self.digests[owner], folder, partial(read_shape, annotation, files), as_published)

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

    @cached_property
    def _by_model(self) -> dict[str, Annotation]:
        return shapes.choose(self.index)

    @cached_property
    def _by_anno_id(self) -> dict[str, Annotation]:
        return {annotation.anno_id: annotation for annotation in self.index}
