"""HTTP requests on behalf of a model, which may have been talked into asking for anything.

No request reaches a private address unless the settings allow it, and each is bounded in time, size and redirects.
"""

import asyncio
import codecs
import contextlib
import ipaddress
import logging
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from yarl import URL

from jazz_workers.config.proxies import is_loopback, proxy_for
from jazz_workers.config.settings import Settings
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError

log = logging.getLogger(__name__)

MAX_TOTAL_BYTES = 5 * 2**20
TIMEOUT_S = 30
MAX_REDIRECTS = 5
MAX_URL_CHARS = 8000
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")  # A host that ends in one is an IPv4 address, however it is spelled.
_PRIVATE = "it is a private address, which only [web] allow_private can open"


class NotSent(ToolError):
    """The request failed before any of it could reach a server."""


class Response(NamedTuple):
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes
    content_type: str
    charset: str | None

    @property
    def text(self) -> str:
        try:
            codec = codecs.lookup(self.charset or "utf-8").name
            if codec != "punycode":  # It is no charset of the web, and takes quadratic time.
                return self.body.decode(codec, "replace")
        except (LookupError, ValueError):
            log.info("the reply of %s is read as UTF-8, not as %.40r", self.url.host, self.charset)
        return self.body.decode(errors="replace")


def body_as_text(response: Response) -> str:
    """Return a reply's body as it is, or only its size and type if it is binary."""
    is_binary = b"\0" in response.body[:8192] and "16" not in (response.charset or "")
    return f"({len(response.body):,} bytes of {response.content_type})" if is_binary else response.text


def parse_url(text: str) -> URL:
    with contextlib.suppress(ValueError, IndexError):  # yarl raises the second for a host such as `[]`.
        if len(text) <= MAX_URL_CHARS:
            url = URL(text.strip())
            if url.scheme in ("http", "https") and url.raw_host:
                return url
    raise ToolError(f"that is not an http:// or https:// address of up to {MAX_URL_CHARS} characters")


def host_matches(url: URL, patterns: Sequence[str]) -> bool:
    host = (url.raw_host or "").lower().rstrip(".")
    return any(fnmatchcase(host, pattern) for pattern in patterns)


def may_connect(address: str, allowed: Sequence[str] = ()) -> bool:
    """Return whether an IP address is public, or lies in one of the `allowed` addresses or networks."""
    try:
        ip = ipaddress.ip_address(address.partition("%")[0])
    except ValueError:
        return False  # such as 2130706433, which the system would take for an address
    if isinstance(ip, ipaddress.IPv6Address):
        ip = _embedded_ipv4(ip) or ip
    for entry in allowed:
        with contextlib.suppress(ValueError):
            if ip in ipaddress.ip_network(entry, strict=False):
                return True
    return ip.is_global and not ip.is_multicast and not getattr(ip, "is_site_local", False)


def _embedded_ipv4(ip: ipaddress.IPv6Address) -> ipaddress.IPv4Address | None:
    """Return the IPv4 address that an IPv6 address stands for, by any of the four ways to write one."""
    is_ipv4_compatible = 1 < int(ip) < 2**32  # as in ::10.0.0.1, but not :: or ::1
    if is_ipv4_compatible or ip in _NAT64:
        return ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
    return ip.ipv4_mapped or ip.sixtofour


async def fetch(
    method: str,
    url: URL,
    allow_private: Sequence[str],
    *,
    settings: Settings,
    may_follow: Callable[[URL], bool],
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
) -> Response:
    """Send a request. Only a GET or a HEAD follows redirects, and another origin gets none of the caller's headers."""
    try:
        async with asyncio.timeout(TIMEOUT_S):
            for _ in range(MAX_REDIRECTS + 1):
                response = await _send_once(method, url, allow_private, _proxy_of(url, settings), headers, body)
                location = response.headers.get("Location") if response.status in (301, 302, 303, 307, 308) else None
                if not location or method not in ("GET", "HEAD"):
                    return response
                target = _redirect_target(url, location)
                if not may_follow(target):
                    raise ToolError(f"that redirects to {target}, on another host; ask for it if you want it")
                if target.origin() != url.origin():
                    headers = None
                url = target
    except TimeoutError:
        raise ToolError(f"{url.host} did not answer within {TIMEOUT_S}s") from None
    raise ToolError(f"that redirects more than {MAX_REDIRECTS} times")


def _redirect_target(url: URL, location: str) -> URL:
    try:
        return parse_url(str(url.join(URL(location))))
    except (ValueError, ToolError):
        raise ToolError(
            f"that redirects to {excerpt(location, 200)}, which is not an http:// or https:// address"
        ) from None


def _proxy_of(url: URL, settings: Settings) -> str | None:
    wanted = settings.file.web.proxy
    return proxy_for(str(url), settings.env) if wanted is True else wanted or None


def refuse_private_name(url: URL, allowed: Sequence[str]) -> None:
    """Refuse what is private on its face. Where any other name leads is known only once it is resolved."""
    host = (url.raw_host or "").rstrip(".")
    is_an_address = ":" in host or _NUMBER.fullmatch(host.rpartition(".")[2])
    if (is_an_address or is_loopback(host)) and not (host_matches(url, allowed) or may_connect(host, allowed)):
        raise NotSent(f"cannot connect to {url.host}: {_PRIVATE}")


async def _send_once(
    method: str,
    url: URL,
    allowed: Sequence[str],
    proxy: str | None,
    headers: Mapping[str, str] | None,
    body: bytes | None,
) -> Response:
    import aiohttp

    def checked_socket(info: Any) -> socket.socket:
        """aiohttp calls this with the very address that it will connect to, so no second lookup can change that."""
        family, kind, protocol, _, (address, *_) = info
        if not (host_matches(url, allowed) or may_connect(address, allowed)):
            raise PermissionError(1, _PRIVATE)
        return socket.socket(family, kind, protocol)

    if proxy:
        refuse_private_name(url, allowed)
    connector = aiohttp.TCPConnector(socket_factory=None if proxy else checked_socket)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers={"User-Agent": "jazz-workers"}, proxy=proxy) as session,
            session.request(method, url, headers=headers, data=body, allow_redirects=False) as response,
        ):
            data = bytearray()
            async for chunk in response.content.iter_chunked(2**16):
                data += chunk
                if len(data) > MAX_TOTAL_BYTES:
                    raise ToolError(
                        f"the reply (HTTP {response.status}) is larger than the limit of {MAX_TOTAL_BYTES >> 20} MB"
                    )
            return Response(
                url, response.status, response.headers, bytes(data), response.content_type, response.charset
            )
    except aiohttp.ClientHttpProxyError as error:
        raise NotSent(f"the proxy refused to connect to {url.host}: HTTP {error.status}") from error
    except aiohttp.ClientProxyConnectionError as error:
        raise NotSent(f"cannot connect to the proxy of [web]: {error.os_error.strerror or error.os_error}") from error
    except aiohttp.ClientConnectorError as error:
        raise NotSent(f"cannot connect to {url.host}: {error.os_error.strerror or error.os_error}") from error
    except (aiohttp.InvalidURL, ValueError) as error:
        raise NotSent(f"that request cannot be made: {error}") from error
    except aiohttp.ClientError as error:
        raise ToolError(f"the request to {url.host} failed: {str(error) or type(error).__name__}") from error
