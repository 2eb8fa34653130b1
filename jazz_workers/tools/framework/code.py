"""The code that a worker has: its tools, and the hooks, agents and other functions that its plugins define."""

import inspect
from collections import ChainMap
from collections.abc import MutableMapping
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any, TypeVar

from jazz_workers.config.agent_objects import compiled_of
from jazz_workers.core.run.needs import Need
from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.agent_code import AgentCode, FlowCode, Namespace
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.hooks import Hook
from jazz_workers.tools.framework.worker_functions import Lifespan, ModelKey

T = TypeVar("T")
Registry = dict[str, Tool[..., Any]]

MAX_PINNED_RUNS = 10_000


@dataclass
class Code:
    tools: Registry = field(default_factory=dict)
    hooks: dict[str, Hook[..., Any]] = field(default_factory=dict)
    agents: ChainMap[str, AgentCode] = field(default_factory=ChainMap)
    flows: ChainMap[str, FlowCode] = field(default_factory=ChainMap)
    lifespans: dict[str, Lifespan] = field(default_factory=dict)
    model_key: ModelKey | None = None
    _pinned: dict[str, AgentCode] = field(default_factory=dict)  # by the id of a root run
    #: Where each thing came from, for the message if another has its name.
    _sources: dict[str, str] = field(default_factory=dict)

    def add_plugin(self, module: Namespace) -> int:
        """Take what a module defines or imports, and return how many things that was. No name may be taken twice."""
        return self._add_module(module, set(), may_replace=False, with_tools=True)

    def add_caller(self, agent: AgentCode, run_id: str) -> None:
        """Take an agent from this process, which is to drive that run.

        A notebook defines things again, so the latest of a name wins. The run keeps this very object all the same.
        """
        self._add_agent(agent, set(), may_replace=True)
        self._pinned[run_id] = agent
        if len(self._pinned) > MAX_PINNED_RUNS:
            del self._pinned[next(iter(self._pinned))]

    def of_family(self, root_id: str) -> "Code":
        """Return the code as one run and its descendants see it."""
        pinned = self._pinned.get(root_id)
        if isinstance(pinned, FlowCode):
            return replace(self, flows=self.flows.new_child({pinned.name: pinned}))
        if pinned:
            return replace(self, agents=self.agents.new_child({each.name: each for each in (*pinned.handoffs, pinned)}))
        return self

    def hook(self, name: str, agent: str) -> Hook[..., Any] | None:
        owners = filter(None, [self.agents.get(agent), self.flows.get(agent)])
        return next((owner.hooks[name] for owner in owners if name in owner.hooks), self.hooks.get(name))

    def has(self, need: Need) -> bool:
        if need.kind == "hook":
            return self.hook(need.name, need.agent) is not None
        if need.kind == "flow":
            return need.name in self.flows
        agent = self.agents.get(need.agent)
        if need.kind == "agent":
            return agent is not None
        in_plugin = need.name in self.tools and not self.tools[need.name].is_built_in
        return in_plugin or bool(agent and need.name in agent.tools)

    def _add_module(self, module: Namespace, seen: set[int], *, may_replace: bool, with_tools: bool) -> int:
        if id(module) in seen:
            return 0
        seen.add(id(module))
        source = str(module.get("__name__"))
        found = 0
        for name, value in list(module.items()):
            kind = type(value)  # `isinstance` would wake a lazy proxy, such as Django's settings.
            if kind is Tool and with_tools:
                self._put(self.tools, "tool", value.name, value, source, may_replace)
            elif kind is Hook:
                self._put(self.hooks, "hook", value.name, value, source, may_replace)
            elif kind is Lifespan:
                self.lifespans[value.name] = value
            elif kind is ModelKey:
                if not may_replace and self.model_key not in (None, value):
                    raise ConfigError(f"a worker can have one @model_key function, and {source} has a second")
                self.model_key = value
            elif isinstance(agent := compiled_of(value), AgentCode):
                self._add_agent(agent, seen, may_replace=may_replace)
            elif kind is FunctionType and type(inspect.unwrap(value)) in (Tool, Hook):
                decorator = type(inspect.unwrap(value)).__name__.lower()
                raise ConfigError(f"in {source}, @{decorator} must be the topmost decorator of {name}")
            else:
                continue
            found += 1
        return found

    def _add_agent(self, agent: AgentCode, seen: set[int], *, may_replace: bool) -> None:
        for module in agent.modules:  # Only a plugin, or a script that runs its own agents, offers its tools to all.
            self._add_module(module, seen, may_replace=may_replace, with_tools=may_replace)
        for target in agent.handoffs:
            self._add_agent(target, seen, may_replace=may_replace)
        source = str(agent.modules[0].get("__name__"))
        if isinstance(agent, FlowCode):
            self._put(self.flows.maps[0], "flow", agent.name, agent, source, may_replace)
        else:
            self._put(self.agents.maps[0], "agent", agent.name, agent, source, may_replace)

    def _put(
        self, table: MutableMapping[str, T], kind: str, name: str, value: T, source: str, may_replace: bool
    ) -> None:
        first = table.get(name, value)
        is_built_in = isinstance(first, Tool) and first.is_built_in
        if first is not value and not may_replace:
            raise ConfigError(f"two {kind}s are named {name}: in {self._sources[f'{kind} {name}']} and {source}")
        if first is value or not is_built_in:
            table[name] = value
            self._sources.setdefault(f"{kind} {name}", source)
