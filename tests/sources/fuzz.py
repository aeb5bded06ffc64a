"""Feeds a parser mutated files: `python -m tests.sources.fuzz PARSER SECONDS [SEED]`, in CPU seconds.

A parser may accept its input or refuse it with an error meant for users. Any other exception, a warning, a hang or
runaway memory fails the run. Fuzz `obj` with NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own as well.
"""

import faulthandler
import io
import itertools
import json
import random
import re
import resource
import signal
import sys
import tempfile
import time
import warnings
import zipfile
from collections import deque
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import FormatError, Scan2PartError
from scan2part_core.config.section import parse_toml, validate
from scan2part_core.config.settings import Settings
from scan2part_core.io.archive import Archive
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.obj import parse_obj
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.sens import read_frames
from scan2part_core.io.text import parse_scan_list
from scan2part_core.sources.partnet import points as partnet_points
from scan2part_core.sources.partnet import shapes as partnet
from scan2part_core.sources.partnet.tree import parse_parts
from scan2part_core.sources.s3dis.text import parse_rows
from scan2part_core.sources.scan2cad import annotations as scan2cad
from scan2part_core.sources.scannet import instances as scannet_points
from scan2part_core.sources.scannet import scans as scannet
from scan2part_training.protocols import columns
from scan2part_training.protocols.folders import parse_mask_list
from tests import tiny
from tests.points import files as point_files
from tests.sources import zips
from tests.sources.meshes import ply_file
from tests.sources.test_sens import LOST, sens_file

HANG_CPU_S, MEMORY_BYTES = 20, 2 << 30
KEPT, KEPT_BYTES = 200, 20_000
_WORDS = [
    *b"0 -1 1 3 255 256 65535 4294967295 99999999999999999999 1e39 1e400 1e-400 0.5 nan inf NaN Infinity".split(),
    *b'null true [] {} "" [[]] "\\ud800" list double float char uint64 vertex face label x f v / // \\ # = .'.split(),
    *(b"", b"\n", b"\r", b"\\\n", b"\0", b"\xff\xff", b"\xff" * 8, b"9" * 5000, b"[" * 3000, "é²٣".encode()),
]


@dataclass(frozen=True)
class InMemory:
    """A volume, a source file and a pinned one."""

    data: bytes
    name = stamp = digest = "a.zip"
    size = property(lambda self: len(self.data))
    file = property(lambda self: self)

    def read_range(self, start, length):
        return self.data[start : start + length]

    def parse(self, parse, fix):
        return parse(self.data)


class Forgetful(SourceCache):
    def _load(self, kind):
        return {}

    def _save(self, kind, facts):
        pass


def _obj(data):
    mesh = parse_obj(data)
    assert np.isfinite(mesh.vertices).all()
    mesh.vertices[mesh.faces]


def _ply(data):
    ply = parse_ply(data)
    ply.colours()
    ply.positions()[ply.triangles()]


def _scan(data):
    assert scannet.read_scan("scene", dict.fromkeys([scannet.MESH, scannet.LABELS], InMemory(data))).nyu40.max() <= 40


def _scan2cad(data):
    for scene, entry in scan2cad.parse_annotations(data).items():
        assert np.isfinite(scan2cad.read_record(InMemory(data), scene, entry).scan_from_shapenet()).all()


def _zip(data):
    """The volumes are separated by a marker, so that one mutation can reach any of them."""
    *earlier, last = map(InMemory, data.split(b"<volume>"))
    volumes = {f"a.z{number:02}": volume for number, volume in enumerate(earlier, 1)} | {"a.zip": last}
    cache = Forgetful(Path())
    for members in Archive.open("a.zip", volumes.get, cache).members(partnet.MEMBERS, ["1"], cache).values():
        for member in members.values():
            assert len(member.read()) == member.size


PARSERS = {
    "obj": _obj,
    "ply": _ply,
    "scan": _scan,
    "tree": lambda data: [part.path.encode() for part in parse_parts(data, "Chair")],
    "index": lambda data: partnet.choose(partnet.parse_index(data)),
    "meta": partnet.parse_meta,
    "scan2cad": _scan2cad,
    "scan-list": parse_scan_list,
    "settings": lambda data: validate(Settings, parse_toml(data, "file"), "file"),
    "zip": _zip,
    "sens": lambda data: list(read_frames(io.BytesIO(data).read)),
    "s3dis": parse_rows,
    "segments": scannet_points.parse_segments,
    "aggregation": scannet_points.parse_aggregation,
    "label-table": scannet_points.parse_table,
    "level": partnet_points.parse_level,
    "shapes": partnet_points.parse_shapes,
    "hdf5": partnet_points.parse_points,
    "mask": columns.parse_mask,
    "mask-list": parse_mask_list,
    "last-two": columns.parse_last_two,
}


def seeds(parser):
    """Sound files to start from."""
    vertices, faces = tiny.box((0, 0, 0), (1, 2, 3))
    encodings = ("ascii", "binary_little_endian", "binary_big_endian")
    plys = [ply_file(vertices, faces, np.full((8, 3), 9), encoding, labels=np.arange(8)) for encoding in encodings]
    plys += [ply_file(vertices, [*faces, [0, 1, 3, 2]], np.full((8, 3), 9), encodings[n], range(8)) for n in (0, 1)]
    members = {"d/1/result_after_merging.json": b"[]", "d/1/objs/a.obj": b"v 1 2 3\n" * 9, "d/2/meta.json": b"{}"}
    with tempfile.TemporaryDirectory() as folder:
        written = zips.tree(tiny.write_sources(folder, tiny.SCENES[:2]))
    return {
        "obj": [
            tiny.obj_text(vertices, faces).encode(),
            b"v 1 .2 3e-1\r\nv -1 2 \\\n3\nvn 0 0 1\nf 1/1/1 -1//2 2 1 #\n",
        ],
        "ply": plys,
        "scan": plys,
        "tree": [written["partnet/data_v0/202/result_after_merging.json"]],
        "index": [written["partnet/all_valid_anno_info.txt"]],
        "meta": [written["partnet/data_v0/202/meta.json"]],
        "scan2cad": [json.dumps(json.loads(written["scan2cad/full_annotations.json"])[:1]).encode()],
        "scan-list": ["\n".join(tiny.SCENES).encode()],
        "settings": [re.sub(rb" *#.*", b"", files("scan2part_core.config").joinpath("scan2part.toml").read_bytes())],
        "sens": [sens_file(codec, [np.eye(4), LOST]) for codec in ("raw", "PNG", "JPEG")],
        "s3dis": [b"1.5 -2.25 3 10 20 30\n-9.1 0.5 2 185\x00187 103.0\n", b"1 2 3 4 5 6\r\n" * 3],
        "segments": [b'{"segIndices": [4, 4, 17]}'],
        "aggregation": [b'{"segGroups": [{"label": "office chair", "segments": [4, 17]}]}'],
        "label-table": [point_files.TABLE.encode()],
        "level": [point_files.LEVELS[3].encode()],
        "shapes": [b'[{"anno_id": "1", "ins_seg": [{"part_name": "chair/back", "leaf_id_list": [4, 6]}]}]'],
        "hdf5": [point_files.hdf5(pts=vertices[None], rgb=np.zeros((1, 8, 3), np.uint8), label=[range(8)])],
        "mask": [b"0\n1\n1\n0\n", b"5001\r\n0\r\n39002\r\n"],
        "mask-list": [b"masks/a.txt 5 0.9\nmasks/b.txt 39 1e-3\n"],
        "last-two": [b"0.5 8 3\n1.5 12 -1\n"],
        "zip": [
            zips.whole(members),
            zips.whole(members, zipfile.ZIP_STORED),
            b"<volume>".join(zips.split(members, "a", 3).values()),
        ],
    }[parser]


def mutated(data, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at = chance.randint(0, len(data))
        end, word = at + chance.choice([1, 2, 4, 30]), chance.choice(_WORDS)
        match chance.randrange(8):
            case 0:
                data = data[:at] + chance.randbytes(end - at) + data[end:]
            case 1:
                data = data[:at] + word[:8] + data[at + len(word[:8]) :]
            case 2:
                data = data[:at] + word + data[at:]
            case 3:
                data = data[:at] + chance.choice([b"", data[end:], data[at:end] * 3 + data[end:]])
            case 4:
                lines = data.split(b"\n")
                lines[chance.randrange(len(lines))] = chance.choice([b"", chance.choice(lines)])
                data = b"\n".join(lines)
            case _:
                kind = chance.choice([rb'"[^"]*"|[\w.+-]+', rb"[0-9.]+|\[[^][]*\]|\{[^{}]*\}"])
                if tokens := list(re.finditer(kind, data)):
                    token = chance.choice(tokens)
                    data = data[: token.start()] + word + data[token.end() :]
    return data


def rounds(parser, seed=0):
    """Whether each mutation was accepted, without end. Accepted ones are mutated further, so that oddities add up."""
    chance, sound, kept = random.Random(seed), seeds(parser), deque(maxlen=KEPT)
    for data in sound:
        PARSERS[parser](data)
    while True:
        data = mutated(chance.choice(chance.choice([sound, kept]) or sound), chance)
        try:
            with warnings.catch_warnings(action="error"):
                PARSERS[parser](data)
        except (FormatError, Scan2PartError):
            yield False
        except Exception as error:
            error.add_note(f"The input was {data!r}")
            raise
        else:
            if len(data) < KEPT_BYTES:
                kept.append(data)
            yield True


def main(parser, seconds, seed="0"):
    end, outcomes = time.process_time() + float(seconds), [0, 0]
    faulthandler.register(signal.SIGPROF, chain=True)
    for accepted in itertools.takewhile(lambda _: time.process_time() < end, rounds(parser, int(seed))):
        signal.setitimer(signal.ITIMER_PROF, HANG_CPU_S)
        outcomes[accepted] += 1
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        if peak_bytes > MEMORY_BYTES:
            sys.exit(f"input {sum(outcomes)} took {peak_bytes:,} bytes")
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{parser}: {outcomes[True]:,} inputs accepted, {outcomes[False]:,} refused, no failure")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in PARSERS:
        sys.exit(f"{__doc__}\nPARSER is one of {', '.join(PARSERS)}.")
    main(*sys.argv[1:])
