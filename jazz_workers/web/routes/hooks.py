"""`/hooks/{name}`, which a signature opens in place of a token."""

import logging

from fastapi import APIRouter, Request, Response

from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.core.api_models import Report
from jazz_workers.core.text import excerpt
from jazz_workers.errors import JazzError
from jazz_workers.web.failures import Refusal
from jazz_workers.web.inbound_webhook import InboundWebhook

log = logging.getLogger(__name__)


class Accepted(Report):
    #: The run that was started or signalled. It is null for an event that the webhook passes over.
    run_id: str | None


def routes(client: AsyncClient) -> APIRouter:
    router = APIRouter(tags=["webhooks"])
    hooks = {name: InboundWebhook(client, name, section) for name, section in settings_of(client).file.webhooks.items()}

    @router.post("/hooks/{name}", status_code=202, responses={200: {"model": Accepted}})
    async def receive(name: str, request: Request, response: Response) -> Accepted:
        """Start or signal a run, as `[webhooks.NAME]` says. A delivery that comes again gets the same run."""
        if not (hook := hooks.get(name.lower())):
            raise Refusal(404, "not_found", "there is no webhook of that name")
        delivery = await hook.verify(request.headers, await request.body())
        if not hook.wants(delivery):
            log.info("the webhook %s passes over the event %r", name.lower(), excerpt(delivery.event or "", 100))
            response.status_code = 200
            return Accepted(run_id=None)
        try:
            return Accepted(run_id=(await hook.act(delivery)).id)
        except JazzError as error:  # Its sender may be a machine, which tells no one.
            log.warning("a delivery to the webhook %s is refused: %s", name.lower(), error)
            raise

    return router
