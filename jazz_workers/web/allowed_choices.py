"""What a caller over HTTP may choose among."""

from pathlib import Path

from jazz_workers.config.agents import GENERAL, Published, agent_files, load_agent
from jazz_workers.config.settings import Settings
from jazz_workers.core.api_models import Report
from jazz_workers.core.run.approval_policy import RISKS, Risk
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import InputError, NotPermitted
from jazz_workers.tools.workspace import Workspace

_NO_WORKSPACE = Path("/dev/null")


class Choices(Report):
    agents: list[str]
    models: list[str]
    workspaces: list[str]  # and the folders in them
    approval_policies: list[Risk]


class Allowed:
    """Checks what a request names against `[serve]`. Each method returns the value to use, or raises."""

    def __init__(self, settings: Settings, started_in: Path, *, for_tenants: bool = False) -> None:
        self._for_tenants = for_tenants
        self._settings = settings
        self._section = settings.file.serve
        self._roots = [*map(settings.beside_config, self._section.workspaces or ())] or [started_in.resolve()]

    def choices(self, published: Published) -> Choices:
        file = self._settings.file
        own = [GENERAL, *agent_files(self._settings, _NO_WORKSPACE), *published]
        models = (
            [*file.chat_models, *filter(None, [file.model])] if self._section.models is None else self._section.models
        )
        # The general agent has every tool, so a tenant gets it only if it is listed.
        unless_listed = [name for name in own if name != GENERAL] if self._for_tenants else own
        agents = unless_listed if self._section.agents is None else self._section.agents
        return Choices(
            agents=list(dict.fromkeys(name.lower() for name in agents if name.lower() in own)),
            models=list(dict.fromkeys(models)),
            workspaces=[] if self._for_tenants else list(map(str, self._roots)),
            approval_policies=list(RISKS[: RISKS.index(self._section.max_approval_policy) + 1]),
        )

    def agent(self, wanted: str | None, published: Published) -> str:
        """Return the path of an agent's file in our home, so that no file of the workspace can take its place."""
        offered = self.choices(published).agents
        name = _among("agent", wanted or next(iter(offered), GENERAL), offered)
        return str(agent_files(self._settings, _NO_WORKSPACE).get(name, name))

    def has_flow(self, name: str) -> bool:
        """A flow's calls need no approval. So with no list, tenants get none, and nor does anyone under a cap."""
        if self._section.flows is None:
            return not self._for_tenants and self._section.max_approval_policy == "high-risk"
        return name in map(str.lower, self._section.flows)

    def flow(self, wanted: str, published: list[str]) -> str:
        return _among("flow", wanted, list(filter(self.has_flow, published)))

    def model(self, wanted: str | None) -> str | None:
        return None if wanted is None else _among("model", wanted, self.choices({}).models)

    def policy(self, wanted: Risk | None, agent: str, published: Published) -> Risk:
        """Return the approval policy. An agent's own is lowered to the cap, but asking for more is refused."""
        cap = self._section.max_approval_policy
        if wanted and RISKS.index(wanted) > RISKS.index(cap):
            raise NotPermitted(f"approvalPolicy: this server allows up to {cap}")
        own: Risk = load_agent(self._settings, _NO_WORKSPACE, agent, published).options.approval_policy or "read-only"
        if wanted and self._for_tenants and RISKS.index(wanted) > RISKS.index(own):
            raise NotPermitted(f"approvalPolicy: a tenant's caller cannot raise the agent's own, which is {own}")
        return min(wanted or own, cap, key=RISKS.index)

    def workspace(self, wanted: str | None) -> Path:
        """Return a folder under one of the roots. A relative path is taken as under the first."""
        try:
            folder = (self._roots[0] / (wanted or ".")).resolve()
        except (OSError, RuntimeError, ValueError):
            raise InputError("workspace: that is not a usable path") from None
        if folder in self._roots:
            return folder
        is_inside = any(map(folder.is_relative_to, self._roots))
        if not is_inside or Workspace.at(self._roots[0], self._settings).is_protected(folder):
            roots = " or ".join(map(str, self._roots))
            raise NotPermitted(f"workspace: choose a folder under {roots}, and not a protected one")
        return folder


def _among(what: str, wanted: str, offered: list[str]) -> str:
    if found := next((name for name in offered if name.lower() == wanted.strip().lower()), None):
        return found
    raise NotPermitted(f"{what}: {excerpt(wanted, 80)!r} is not on offer here{suggestion(wanted, offered)}")
