"""HTTP, with retries and ranges.

A URL may be a credential, so no message holds one, and no exception of the HTTP client is chained to ours.
"""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import requests
import tenacity
from urllib3.exceptions import HTTPError
from urllib3.util import Retry

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.io.access import Access
from scan2part_core.io.files import Missing

Result = TypeVar("Result")

ATTEMPTS = 8
_FORBIDDEN_ATTEMPTS = 3
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 900
_TIMEOUT_S = (15, 60)
_CHUNK_BYTES = 64 << 10
_AGAIN = "try again later; what has arrived is kept"

logging.getLogger("urllib3").setLevel(logging.ERROR)  # below that, it logs addresses


class HostError(InputError):
    """A failure of the host itself, which stops the whole download."""


class RetryableError(Exception):
    """A failure that may pass, so the request is tried again."""

    def __init__(self, cause: str, wait_s: float = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class _Forbidden(RetryableError):
    """A 403 from the host that checks the credential. It is rarely temporary, so it gets fewer attempts."""


class Host:
    """The files under one address. `label` stands for that address in messages."""

    def __init__(self, label: str, url: str, access: Access, stopped: threading.Event, token: str = "") -> None:
        self.label, self._url, self._access, self._stopped, self._token = label, url, access, stopped, token
        self._threads = threading.local()
        if not re.fullmatch(r"(?i)https?://\S+", url):
            raise HostError(label, "its address does not start with http:// or https://", self._credential_fix)
        if not re.fullmatch(r"[!-~]*", token):
            raise HostError(access.variable, "it has characters that no token has", self._credential_fix)

    def name(self, path: str) -> str:
        return f"{self.label}/{path}" if path else self.label

    def get(self, path: str, headers: dict[str, str], take: Callable[[requests.Response], Result]) -> Result:
        """GET, and pass the response to `take`, which may change `headers`. A `RetryableError` repeats both."""
        backoff = tenacity.wait_exponential(FIRST_WAIT_S, 60) + tenacity.wait_random(0, FIRST_WAIT_S)

        def wait_s(state: tenacity.RetryCallState) -> float:
            asked_s = getattr(state.outcome and state.outcome.exception(), "wait_s", 0)
            return min(max(asked_s, backoff(state)), _LONGEST_WAIT_S)

        refusals = 0

        def stop(state: tenacity.RetryCallState) -> bool:
            nonlocal refusals
            refusals += isinstance(state.outcome and state.outcome.exception(), _Forbidden)
            return state.attempt_number >= ATTEMPTS or refusals >= _FORBIDDEN_ATTEMPTS

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RetryableError),
            stop=stop,
            wait=wait_s,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, path, headers, take)
        except _Forbidden as error:
            raise HostError(self.name(path), str(error), self._credential_fix) from None
        except RetryableError as error:
            raise HostError(self.name(path), f"{ATTEMPTS} attempts failed; in the last, {error}", _AGAIN) from None

    def chunks(self, response: requests.Response) -> Iterator[bytes]:
        for chunk in response.iter_content(_CHUNK_BYTES):
            self._sleep(0)
            yield chunk

    def find(self, path: str) -> "RemoteFile":
        def measure(response: requests.Response) -> RemoteFile:
            size = self.range_of(path, response)[1]
            next(self.chunks(response), None)  # an answer that is read to its end leaves the connection open
            return RemoteFile(self, path, size, f"{size} {validator(response)}")

        return self.get(path, {"Range": "bytes=0-0"}, measure)

    def range_of(self, path: str, response: requests.Response) -> tuple[int, int]:
        """Where a partial answer starts, and the size of the whole file."""
        match = re.fullmatch(r"bytes (\d{1,18})-\d+/(\d{1,18})", response.headers.get("Content-Range", ""))
        if response.status_code != 206 or not match:
            fix = "download the archive yourself into the source's folder; it is read there without unpacking"
            raise HostError(self.name(path), "its server, or a proxy, does not send ranges of files", fix)
        return int(match[1]), int(match[2])

    @property
    def _credential_fix(self) -> str:
        return f"{self._access.form}; once approved, set {self._access.variable} to {self._access.credential}"

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise Scan2PartError("The download was stopped. What has arrived is kept.")

    def _attempt(self, path: str, headers: dict[str, str], take: Callable[[requests.Response], Result]) -> Result:
        if not hasattr(self._threads, "session"):
            self._threads.session = requests.Session()
            self._threads.session.headers["Accept-Encoding"] = "identity"
            self._threads.session.auth = self._authorize if self._token else None  # not sent on to another host
        url = f"{self._url.rstrip('/')}/{path}" if path else self._url
        try:
            with self._threads.session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
                self._check(path, response)
                return take(response)
        except (requests.RequestException, HTTPError) as error:
            kind, untrusted = type(error), "CERTIFICATE_VERIFY_FAILED" in str(error)
        if untrusted:
            fix = "if your network inspects HTTPS, set REQUESTS_CA_BUNDLE to a file with its CA certificate"
            raise HostError(self.name(path), "the server's certificate cannot be verified", fix)
        if issubclass(kind, (ValueError, requests.TooManyRedirects)):
            fix = f"check {self._access.variable} and your proxy's settings"
            raise HostError(self.name(path), f"it cannot be reached ({kind.__name__})", fix)
        raise RetryableError(f"the connection failed or broke ({kind.__name__})")

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _check(self, path: str, response: requests.Response) -> None:
        status, variable = response.status_code, self._access.variable
        if status == 401:
            raise HostError(self.name(path), f"its server does not accept {variable} (HTTP 401)", self._credential_fix)
        if status == 403 and response.history and urlsplit(response.url).netloc != urlsplit(self._url).netloc:
            raise RetryableError("the CDN that the server redirects to answered HTTP 403")  # each try gets a new link
        if status == 403:
            raise _Forbidden(f"{variable} gives no access to it (HTTP 403)")
        if status in (404, 410):
            fix = f"check that {variable} is {self._access.credential}, or add the id to [sources] exclude"
            raise Missing(self.name(path), f"its server does not have it (HTTP {status})", fix)
        if status in (408, 429) or status >= 500:
            raise RetryableError(f"the server answered HTTP {status}", _asked_wait_s(response))
        if status not in (200, 206, 416):
            raise HostError(self.name(path), f"its server answered HTTP {status}", self._credential_fix)


@dataclass(frozen=True)
class RemoteFile:
    """A `Volume` on a server."""

    host: Host
    path: str
    size: int
    stamp: str

    @property
    def name(self) -> str:
        return self.host.name(self.path)

    def read_range(self, start: int, length: int) -> bytes:
        """After a broken answer, only the rest is asked for."""
        data, last = bytearray(), start + length - 1
        headers = {"Range": f"bytes={start}-{last}"}

        def take(response: requests.Response) -> bytes:
            if self.host.range_of(self.path, response) != (start + len(data), self.size):
                raise RetryableError("the server sent another range, or the file has changed")
            for chunk in self.host.chunks(response):
                data.extend(chunk)
                if len(data) >= length:
                    return bytes(data[:length])
                headers["Range"] = f"bytes={start + len(data)}-{last}"
            raise RetryableError("the server sent less than was asked for")

        return self.host.get(self.path, headers, take)


def validator(response: requests.Response) -> str:
    """The file's strong ETag, or else its modification time."""
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")


def _asked_wait_s(response: requests.Response) -> float:
    """From `Retry-After`, or from the `RateLimit` header that Hugging Face sends instead."""
    with suppress(HTTPError, ValueError, OverflowError):
        return Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    reset = re.search(r"\bt=(\d{1,9})", response.headers.get("RateLimit", ""))
    return int(reset[1]) if reset and response.status_code == 429 else 0
