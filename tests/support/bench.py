"""Calling built-in tools with no fleet."""

import asyncio
import json
from dataclasses import replace

from jazz_workers import ToolError
from jazz_workers.config.settings import load_settings
from jazz_workers.core.journal import entries as e
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.invocation import describe, invoke
from jazz_workers.tools.framework.registry import load_code

#: The parts of a context that need a run or Redis. A tool that uses one is tested on a fleet.
NO_FLEET = dict.fromkeys(
    [
        "progress",
        "results",
        "tools",
        "jobs",
        "commands",
        "keep_command",
        "memory",
        "timers",
        "routines",
        "send_file",
        "peers",
        "judge",
        "record_advice",
    ]
)


class Bench:
    """Calls a built-in tool as the runtime does, with the proposal and the act as two steps."""

    def __init__(self, settings, workspace):
        self._tools = load_code(settings).tools
        self.ctx = BuiltinContext(
            run_id="r", call_id="c", workspace=workspace, settings=settings, created=None, **NO_FLEET
        )
        self.as_agent()

    def as_agent(self, **keys):
        agent = e.Agent(name="a", instructions="", **keys)
        created = e.Created(run_id="r", root_id="r", prompt="p", agent=agent, workspace=str(self.ctx.workspace))
        self.ctx = replace(self.ctx, created=created)

    def configure(self, toml, **env):
        settings = self.ctx.settings
        settings.config_path.write_text(toml)
        self.ctx = replace(self.ctx, settings=load_settings({**settings.env, **env}))

    def propose(self, tool_name, /, **given):
        tool = self._tools[tool_name]
        arguments = tool.signature.parse(json.dumps(given))
        proposal = tool.propose(arguments, self.ctx) if tool.propose else None
        if asyncio.iscoroutine(proposal):
            proposal = asyncio.run(proposal)
        ctx = replace(self.ctx, expects=proposal.expects if proposal else {})
        return proposal, lambda: asyncio.run(invoke(tool, arguments, ctx)).text

    def __call__(self, tool_name, /, **given):
        try:
            return self.propose(tool_name, **given)[1]()
        except (ToolError, OSError) as error:
            return describe(error)
