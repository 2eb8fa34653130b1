"""How two installations come to trust each other.

The host makes a link with `invite`, and a person carries it over. The guest calls `accept`, which posts the link's
secret to the host's server. There `redeem` trades the secret, once, for a token.
"""

import json
import logging
import re
import socket
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, get_args
from urllib.parse import urlsplit

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import session_of
from jazz_workers.client.validation import find_workspace
from jazz_workers.config.agents import check_agent
from jazz_workers.config.field_types import check_url
from jazz_workers.config.option_models import check_options
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.config.settings import Settings
from jazz_workers.core.billing.money import to_nanousd
from jazz_workers.core.journal.entries import Tier
from jazz_workers.core.schedule.durations import parse_duration_ms
from jazz_workers.errors import InputError, JazzError
from jazz_workers.store.peers.peer_store import Guest, Host, Peers, peer_name

log = logging.getLogger(__name__)

ACCEPT_TIMEOUT_S = 30
MAX_REPLY_BYTES = 64 * 2**20


class Credentials(NamedTuple):
    """What a host gives for an invitation's secret."""

    name: str  # what the host calls itself
    token: str


def describe_guest(name: str, *, tier: str, daily_usd: float, agent: str, workspace: str | None) -> Guest:
    """Check the terms on which a peer is to be invited."""
    check_options({"max_cost_usd": daily_usd}, SubmitOptions)
    tier = tier.strip().lower()
    if tier not in get_args(Tier):
        raise InputError(f"--tier must be one of {', '.join(get_args(Tier))}")
    folder = find_workspace(workspace)
    terms = {"tier": tier, "daily_nanousd": str(to_nanousd(daily_usd)), "agent": agent, "workspace": str(folder)}
    return Guest.model_validate({"name": peer_name(name), **terms})


async def invite(client: AsyncClient, guest: Guest, *, url: str | None, expires: str) -> str:
    """Store an invitation, and return its link. `url` is where the guest can reach our server."""
    session = await session_of(client)
    url = url or session.settings.file.serve.url
    if not url:
        raise InputError("say where the peer can reach `serve`: with --url, or url under [serve]")
    check_agent(session.settings, Path(guest.workspace), guest.agent)  # It raises now, and not at the first question.
    base_url = _check_base_url(url)
    secret = await Peers(session.db).invite(guest, parse_duration_ms(expires))
    return f"{base_url}/peers/invite#{secret}"


async def accept(client: AsyncClient, link: str, *, name: str | None) -> Host:
    """Redeem an invitation at its host, and store the token under `name`, or else under the host's own name."""
    parts = re.fullmatch(r"(\S+)/peers/invite#(\S+)", link.strip())
    if not parts:
        raise InputError("that is not a whole invitation, which ends in /peers/invite#SECRET; put it in quotes")
    url = _check_base_url(parts[1])
    chosen_name = name and peer_name(name)
    peers = Peers((await session_of(client)).db)
    hosts = await peers.hosts()
    earlier_name = next((host.name for host in hosts.values() if host.url == url), None)
    given = await _post_secret(url, parts[2])
    host = Host(name=chosen_name or earlier_name or _free_name(given.name, hosts), url=url, token=given.token)
    await peers.keep_host(host, earlier_name)
    return host


async def redeem(client: AsyncClient, secret: str) -> Credentials | None:
    """Trade an invitation's secret for a token. Returns None if it has been used or replaced, or has expired."""
    session = await session_of(client)
    token = await Peers(session.db).redeem(secret)
    return Credentials(own_name(session.settings), token) if token else None


def own_name(settings: Settings) -> str:
    """Return what this installation calls itself to its peers."""
    given = settings.file.peers.name or socket.gethostname().partition(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", given.lower()).strip("-")[:40] or "peer"


def _free_name(wanted: str, taken: Collection[str]) -> str:
    """Number a name that is taken, so that what a peer calls itself never displaces another peer."""
    numbered = (f"{wanted[:34]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for name in (wanted, *numbered) if name not in taken)


def _check_base_url(url: str) -> str:
    try:
        base_url = check_url(url)
    except ValueError as error:
        raise InputError(f"the address {error}") from None
    if re.search("[?#]", base_url):
        raise InputError("the address should have no ? or #, since paths are added to its end")
    parts = urlsplit(base_url)
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        log.warning("%s is not HTTPS, so whoever is on the way can read the token and the answers", base_url)
    return base_url


async def _post_secret(url: str, secret: str) -> Credentials:
    import aiohttp  # It is slow to import, and only `accept` needs it.

    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(ACCEPT_TIMEOUT_S), trust_env=True) as http,
            http.post(f"{url}/peers/redeem", json={"secret": secret}, allow_redirects=False) as response,
        ):
            if response.status == 410:
                raise JazzError("that invitation has been used, replaced or has expired; ask for a new one")
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise aiohttp.ClientPayloadError(f"its reply is larger than {MAX_REPLY_BYTES >> 20} MB")
        reply = json.loads(body)
        if not re.fullmatch(r"[\w.-]{20,200}", reply["token"], re.ASCII):
            raise ValueError
        return Credentials(peer_name(reply["name"]), reply["token"])
    except (aiohttp.ClientError, TimeoutError) as error:
        raise JazzError(f"cannot reach {url}: {error or 'no reply'}; is `jazz-workers serve` running there?") from error
    except (ValueError, LookupError, TypeError, AttributeError):
        raise JazzError(f"{url} did not answer as Jazz Workers does (HTTP {response.status})") from None
