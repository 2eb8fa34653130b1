"""The tables of `jazz.toml` for the shell, undo, the web and MCP servers."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from jazz_workers.config.field_types import AnyCase, DurationMs, Lowercase, Name, Names, Number, Rules, Url, check_url
from jazz_workers.config.sections import Section
from jazz_workers.core.run.approval_policy import Risk

#: A name, a glob or an IP address. An address may be followed by the length of a network's prefix.
_HOST = re.compile(r"[\w*.-]+(/[0-9]+)?|[0-9a-f:]*:[0-9a-f:]*:[0-9a-f:.]*(/[0-9]+)?")


class ShellSection(Section):
    env: Names = ()
    read_only: Rules = ()
    consequential: Rules = ()
    confirm: Rules = ()
    block: Rules = ()
    sandbox_paths: Names = ()


class UndoSection(Section):
    enabled: bool = True
    max_mb: Annotated[int, Number, Field(gt=0, le=1_000_000)] = 1000


class WebSection(Section):
    allow_hosts: Annotated[tuple[Annotated[Name, Lowercase], ...], Field(max_length=1000)] = ()
    allow_private: Annotated[tuple[Annotated[Name, Lowercase], ...], Field(max_length=1000)] = ()
    search: Annotated[Literal["brave", "tavily", "searxng"], Lowercase] | None = None
    search_url: Url | None = None
    #: An address, or `true` for the proxy that the usual variables name. Only they can hold a password.
    proxy: bool | str = False

    @field_validator("allow_hosts", "allow_private")
    @classmethod
    def _check_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(_HOST.fullmatch(host) for host in hosts):
            raise ValueError("should be hosts such as example.com or *.example.com, with no scheme, port or path")
        return hosts

    @field_validator("proxy")
    @classmethod
    def _check_proxy(cls, proxy: bool | str) -> bool | str:
        if isinstance(proxy, str) and "@" in proxy:
            raise ValueError(
                "should hold no password: set it to true, and put the address in HTTPS_PROXY and HTTP_PROXY"
            )
        return check_url(proxy) if isinstance(proxy, str) else proxy

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        if self.search == "searxng" and not self.search_url:
            raise ValueError('search = "searxng" needs the search_url of your instance')
        return self


def _check_url_unless_variable(url: str) -> str:
    return url if url.startswith("${") else check_url(url)


class McpSection(Section):
    command: Annotated[str, Field(min_length=1)] | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str | None = None
    url: Annotated[str, AfterValidator(_check_url_unless_variable)] | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    #: These two are for an OAuth server at which a client must be registered by hand.
    client_id: str | None = None
    client_secret: str | None = None
    risk: Annotated[Risk, AnyCase] = "high-risk"
    risks: dict[str, Annotated[Risk, AnyCase]] = Field(default_factory=dict)
    repeatable: bool | None = None
    timeout_ms: DurationMs = Field(180_000, alias="timeout")
    connect_timeout_ms: DurationMs = Field(30_000, alias="connect_timeout")
    idle_ms: DurationMs = Field(300_000, alias="idle")

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        has_command_keys = self.args or self.env or self.cwd
        if (self.command and (self.headers or self.client_id)) or (self.url and has_command_keys):
            raise ValueError("args, env and cwd go with command, and headers and client_id with url")
        return self
