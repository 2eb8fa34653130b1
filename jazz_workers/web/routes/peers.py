"""The routes for peers: invitations, and questions over A2A."""

from importlib import metadata

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, PROTOCOL_VERSION_1_0
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from jazz_workers.client.admin import peer_handshake, peer_questions
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.web.a2a_tasks import GuestHandler
from jazz_workers.web.auth import bearer
from jazz_workers.web.failures import failure
from jazz_workers.web.request_bodies import Body


class Redeeming(Body):
    secret: str


def routes(client: AsyncClient) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    settings = settings_of(client)

    @router.get("/peers/invite")
    async def explain() -> Response:
        """A browser keeps the secret to itself, so opening a link, or a preview of it, does not use it up."""
        return PlainTextResponse(
            "This is an invitation for Jazz Workers. To take it, run:\n\njazz-workers peers accept 'THE WHOLE LINK'\n"
        )

    @router.post("/peers/redeem")
    async def redeem(body: Redeeming) -> Response:
        if credentials := await peer_handshake.redeem(client, body.secret):
            return JSONResponse({"name": credentials.name, "token": credentials.token})
        return failure(410, "invitation_gone", "that invitation has been used, replaced or has expired")

    @router.get(AGENT_CARD_WELL_KNOWN_PATH)
    async def card(request: Request) -> Response:
        url = settings.file.serve.url or str(request.base_url).rstrip("/")
        return JSONResponse(agent_card_to_dict(_card(peer_handshake.own_name(settings), f"{url}/a2a")))

    @router.post("/a2a")
    async def call(request: Request) -> Response:
        if guest := await peer_questions.authenticate(client, bearer(request.headers)):
            return await JsonRpcDispatcher(GuestHandler(guest)).handle_requests(request)
        return failure(401, "unauthorized", "this is not the token of a peer", {"WWW-Authenticate": "Bearer"})

    return router


def _card(name: str, url: str) -> types.AgentCard:
    about = "Answers the questions of invited peers."
    return types.AgentCard(
        name=name,
        description=about,
        version=metadata.version("jazz-workers"),
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=PROTOCOL_VERSION_1_0)
        ],
        capabilities=types.AgentCapabilities(streaming=False, push_notifications=False),
        security_schemes={
            "peer": types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="Bearer"))
        },
        security_requirements=[types.SecurityRequirement(schemes={"peer": types.StringList()})],
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="ask", name="Ask", description=about, tags=["questions"])],
    )
