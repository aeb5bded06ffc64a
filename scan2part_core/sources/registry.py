"""Every source that a build knows."""

from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.io.cache import SourceCache
from scan2part_core.sources.base import Source, Sources
from scan2part_core.sources.local.source import Local
from scan2part_core.sources.partnet import points as partnet_points
from scan2part_core.sources.partnet.source import PartNet
from scan2part_core.sources.points import PointSource
from scan2part_core.sources.s3dis import rooms as s3dis_rooms
from scan2part_core.sources.scan2cad.source import Scan2Cad
from scan2part_core.sources.scannet import points as scannet_points
from scan2part_core.sources.scannet.source import ScanNet
from scan2part_core.sources.shapenet.source import ShapeNet

SOURCES: list[type[Source]] = [Local, Scan2Cad, ScanNet, PartNet, ShapeNet]
"""Each comes after those that it needs."""

POINT_SOURCES = {
    "s3dis": PointSource("S3DIS's rooms, from their Annotations/.", s3dis_rooms.plan),
    "scannet": PointSource("The vertices of ScanNet's listed scans, with classes and instances.", scannet_points.plan),
    "partnet": PointSource("PartNet's instance benchmark, for each category that is used.", partnet_points.plan),
}


def open_sources(home: Home, settings: Settings, progress: Progress = silent) -> Sources:
    return Sources(home, settings, SourceCache(home.cache, progress), SOURCES)
