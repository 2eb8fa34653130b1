"""The tables of `jazz.toml` for an application's users: `[serve]`, `[tenants]`, `[webhooks]` and `[deliver]`."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, model_validator

from jazz_workers.config.field_types import (
    AnyCase,
    Count,
    Dollars,
    Lowercase,
    LowercaseKeys,
    Name,
    Names,
    Url,
    Variable,
)
from jazz_workers.config.sections import Section
from jazz_workers.core.choices import Right
from jazz_workers.core.run.approval_policy import Risk
from jazz_workers.core.tenants import TENANT_NAME

Tenant = Annotated[str, Field(pattern=f"^{TENANT_NAME}$")]


def _check_origins(origins: tuple[str, ...]) -> tuple[str, ...]:
    """Return the origins as a browser sends them."""
    for origin in origins:
        if not re.fullmatch(r"\*|https?://[^/?#*@\s]+/?", origin.lower()):
            raise ValueError(f"an origin is a scheme and a host, such as https://app.example.com, and not {origin!r}")
    return tuple(origin.lower().rstrip("/") for origin in origins)


def _check_hook_names(hooks: dict[str, "WebhookSection"]) -> dict[str, "WebhookSection"]:
    for name in hooks:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
            raise ValueError(f"a webhook's name is up to 64 letters, digits, _ or -, and {name!r} is not")
    return hooks


class JwtSection(Section):
    """The application's own issuer."""

    issuer: Annotated[str, Field(min_length=1, max_length=2000)]
    audience: Annotated[str, Field(min_length=1, max_length=2000)]
    jwks_url: Url | None = None
    key_env: Variable | None = None
    tenant_claim: Name = "tenant"
    tenant: Tenant | None = None  # of every JWT, in place of a claim
    principal_claim: Name | Literal[False] = "sub"
    rights_claim: Name = "scope"
    context_claim: Name | None = None
    #: The rights of a JWT whose claim names none of ours.
    can: Annotated[tuple[Annotated[Right, Lowercase], ...], Field(max_length=3)] = ("run", "read")

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if bool(self.jwks_url) == bool(self.key_env):
            raise ValueError("give either jwks_url or key_env")
        keys = urlsplit(self.jwks_url or "")
        if keys.scheme == "http" and keys.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("jwks_url must begin with https://, or anyone on the way could put in keys of their own")
        return self


class ServeSection(Section):
    url: Url | None = None
    agents: Names | None = None
    flows: Names | None = None
    models: Names | None = None
    workspaces: Annotated[Names, Field(min_length=1, max_length=100)] | None = None
    max_approval_policy: Annotated[Risk, AnyCase] = "high-risk"
    cors_origins: Annotated[Names, Field(max_length=1000), AfterValidator(_check_origins)] = ()
    # The rest is for tenants' callers alone.
    requests_per_minute: Count = 600
    deliver: str | None = None
    jwt: JwtSection | None = None


class TenantsSection(Section):
    workspaces: str | None = None


class EndpointSection(Section):
    """An address to which runs may be delivered, with all those below it."""

    url: Url
    secret_env: Variable


class WebhookSection(Section):
    """What a signed request to `/hooks/NAME` does."""

    secret_env: Variable
    signature: Annotated[Literal["standard", "github"], Lowercase] = "standard"
    events: Annotated[Names, Field(max_length=1000)] | None = None
    tenant: Tenant | None = None
    #: Where in the body the tenant's name is, in place of `tenant`.
    tenant_key: Name | None = None
    agent: Name | None = None
    prompt: Annotated[str, Field(min_length=1, max_length=20_000)] = "Act on this event."
    flow: Name | None = None
    signal: Name | None = None
    #: Where in the body the idempotency key of the run to start or to signal is, as in `data.invoice`.
    run_key: Name | None = None
    run_principal: Name = "operator"
    usd_per_day: Dollars = 5
    max_cost_usd: Dollars | None = None
    workspace: str | None = None
    deliver: str | None = None
    approvers: Names | None = None
    context: JsonValue = None

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if sum(map(bool, (self.agent, self.flow, self.signal))) != 1:
            raise ValueError("give one of agent, flow and signal")
        if self.signal and not self.run_key:
            raise ValueError("a signal needs run_key, which says where in the body the run's key is")
        if self.tenant and self.tenant_key:
            raise ValueError("give tenant or tenant_key, and not both")
        return self


Endpoints = Annotated[dict[str, EndpointSection], LowercaseKeys, Field(max_length=1000)]
Webhooks = Annotated[
    dict[str, WebhookSection], LowercaseKeys, Field(max_length=1000), AfterValidator(_check_hook_names)
]
