"""ShapeNetCore v2 as a source: the frame between Scan2CAD's poses and PartNet's shapes."""

from collections.abc import Sequence
from functools import cached_property

from scan2part_core.io.files import Missing, Pinned, fetch_again
from scan2part_core.sources.base import Files, FileSource, Found, Source, find_each, unwrap
from scan2part_core.sources.partnet.source import PartNet
from scan2part_core.sources.protocols import all_placements
from scan2part_core.sources.shapenet import models


class ShapeNet(FileSource):
    """ShapeNetCore v2's mesh of each placed model that PartNet annotates."""

    name = "shapenet"

    @classmethod
    def needs(cls, kinds: Sequence[type[Source]]) -> list[str]:
        return ["scan2cad", "partnet"]

    @property
    def in_use(self) -> bool:
        return self.sources.all["scan2cad"].in_use

    @cached_property
    def synsets(self) -> dict[str, str]:
        """The synset of each model that the build needs."""
        partnet, placed = self.sources.get(PartNet), all_placements(self.sources)
        pairs = {(one.model_id, one.synset) for one in placed if one.model_id and one.synset}
        return {model: synset for model, synset in sorted(pairs) if model in partnet.placed_models}

    def locate(self) -> Found[Files]:
        loose = {model: models.find(self.folder, synset, model) for model, synset in self.synsets.items()}
        owners = {model: f"{self.synsets[model]}/{model}" for model, file in loose.items() if not file}
        zipped = models.find_zipped(self.folder, owners.values(), self.cache) if owners else {}

        def find(model: str) -> Files:
            if not (file := loose[model] or unwrap(zipped.get(owners[model], {})).get(models.MESH)):
                cause = "it is missing, though Scan2CAD places this model of ShapeNetCore v2"
                raise Missing(self.folder / models.mesh_name(self.synsets[model], model), cause, fetch_again(model))
            return {"mesh": file}

        return find_each(self.synsets, find)

    def mesh(self, model_id: str) -> Pinned | None:
        return self.pinned.items.get(model_id, {}).get("mesh")
