"""Stand-ins for the sources' servers, on the loopback interface."""

import random
import re
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.sources import zips

TOKEN, LINK = "hf_s3cretT0ken", "s3cretL1nk"
SHAPENET, PARTNET = (f"/datasets/ShapeNet/{name}/resolve/main" for name in ("ShapeNetCore", "PartNet-archive"))
INDEX = "/stats/all_valid_anno_info.txt"
BALLAST_BYTES = 300_000


@dataclass
class Request:
    path: str
    headers: dict
    sent: int = 0


class Server(ThreadingHTTPServer):
    """Serves `files` with ranges. With `onward`, it wants the token for /datasets, and redirects there."""

    def __init__(self, files, onward=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.files, self.onward, self.requests, self.mishaps = files, onward, [], []
        self.next_mishap = None  # or a function that gives each request's mishap
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.stalled, self.released, self._lock = threading.Event(), threading.Event(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def misbehave(self, pattern, how, times=1, when=lambda body: True):
        """`how` is a status, a status with headers, or "drop", "short", "long", "garble", "whole" or "stall"."""
        self.mishaps.append([pattern, how, times, when])

    def mishap(self, path, body):
        with self._lock:
            if self.next_mishap:
                return self.next_mishap()
            for mishap in self.mishaps:
                if mishap[2] and re.search(mishap[0], path) and mishap[3](body):
                    mishap[2] -= 1
                    return mishap[1]
        return None

    def asked(self, pattern):
        return [request for request in self.requests if re.search(pattern, request.path)]

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server = self.server
        server.requests.append(request := Request(self.path, dict(self.headers)))
        if server.onward and self.path.startswith("/datasets/"):
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return self.answer(401)
            if isinstance(how := server.mishap(self.path, b""), int):
                return self.answer(how)
            return self.answer(302, {"Location": server.onward.url + self.path})
        if (data := server.files.get(self.path)) is None:
            return self.answer(404)
        status, headers, body = 200, {"ETag": f'"{zlib.crc32(data)}"'}, data
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if asked and self.headers["If-Range"] in (None, headers["ETag"]):
            if (start := int(asked[1])) >= len(data):
                return self.answer(416)
            status, body = 206, data[start : int(asked[2] or len(data)) + 1]
            headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{len(data)}"
        how, length, half = server.mishap(self.path, body), None, body[: len(body) // 2]
        match how:
            case int():
                return self.answer(how)
            case (int(), dict()):
                return self.answer(*how)
            case "drop" | "stall":
                body, length = half, len(body)
            case "short":
                body = half
            case "long":
                length = len(body) + 7
            case "garble":
                body = half + bytes(byte ^ 0x55 for byte in body[len(half) :])
            case "whole":
                status, headers, body = 200, {}, data
        request.sent = len(body)
        self.answer(status, headers, body, length)
        if how == "stall":
            server.stalled.set()
            server.released.wait(60)
        self.close_connection = length is not None
        return None

    def answer(self, status, headers=None, body=b"", length=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": length or len(body)}.items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body)


def published(root):
    """The sources in `root` as their makers publish them, among much that no build needs."""
    ballast = random.Random(0).randbytes(BALLAST_BYTES)
    files = {f"/{LINK}/scannet/v2/{name}": data for name, data in zips.tree(root / "scannet").items()}
    files[f"/{LINK}/scan2cad"] = zips.whole(zips.tree(root / "scan2cad") | {"unique_cad.csv": b"catid,id\n"})
    files[INDEX] = (root / "partnet/all_valid_anno_info.txt").read_bytes()
    for synset in (root / "shapenet").iterdir():
        spare = {f"{synset.name}/{model}/models/model_normalized.obj": ballast for model in ("0ld", "new")}
        files[f"{SHAPENET}/{synset.name}.zip"] = zips.whole(zips.tree(synset, f"{synset.name}/") | spare)
    members = {}
    for shape in sorted((root / "partnet/data_v0").iterdir()):
        members |= zips.tree(shape, f"data_v0/{shape.name}/")
        members |= {f"data_v0/{shape.name}/point_sample/pts.txt": ballast, f"data_v0/9{shape.name}/objs/a.obj": ballast}
    return files | {f"{PARTNET}/{name}": data for name, data in zips.split(members, "data_v0_chunk").items()}
