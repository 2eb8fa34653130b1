"""The options of a run. Each is declared once, here, and every surface is derived from its declaration:

- the keyword of `submit`, `fork` and `resume` is the key of the `TypedDict`, which mypy checks for our users;
- `config/option_models.py` makes its validation, and its key in agent files, workflows and eval suites;
- `cli/flags.py` makes its flag;
- `web/request_bodies.py` makes its field in the HTTP API.

To add an option, declare it here, and give it its effect in `build_run` of `client/validation.py`. If it is
`in_files` and can widen what a run may do, also list it among the keys that an untrusted workspace may not set.
`--help` loads this module, so it must not import pydantic.
"""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, TypedDict

from jazz_workers.config.agent_objects import AgentObject
from jazz_workers.config.option_kinds import (
    Choice,
    Count,
    Dollars,
    Duration,
    Flag,
    Json,
    Labels,
    Name,
    Option,
    Switch,
    Text,
    TextList,
)
from jazz_workers.core.choices import OnApproval, OnMessage, Reasoning, Risk

AgentChoice = str | os.PathLike[str] | AgentObject[Any] | None


class LimitOptions(TypedDict, total=False):
    """The keywords of `resume`."""

    max_iterations: Annotated[
        int | None,
        Option(Count(100_000), Flag("N", "Stop after this many model replies. Default: 100."), in_files=True),
    ]
    max_cost_usd: Annotated[
        float | None,
        Option(Dollars(10**6), Flag("X", "Stop before the cost would pass this."), in_files=True),
    ]
    max_tokens: Annotated[
        int | None,
        Option(Count(10**12), Flag("N", "Stop before the tokens used would pass this."), in_files=True),
    ]
    timeout: Annotated[
        str | float | timedelta | None,
        Option(Duration(), Flag("D", "Stop after this much working time: 90s, 30m, 2h."), in_files=True),
    ]


class ForkOptions(LimitOptions, total=False):
    """The keywords of `fork`."""

    model: Annotated[
        str | None,
        Option(Name(), Flag("NAME", "An alias from jazz.toml, or a LiteLLM name."), in_files=True),
    ]
    on_approval: Annotated[
        str | None,
        Option(
            Choice(OnApproval, over_http=Literal["wait", "deny"]),
            Flag(
                "WHO",
                "Who answers for the rest: ask (this terminal), wait (anyone, through Redis) or deny (no one). "
                "Default: ask on a terminal, wait with --detach, else deny.",
            ),
        ),
    ]


class StartOptions(ForkOptions, total=False):
    """The keywords of `Agent.run`: those of `submit`, but for the agent and the type of its output."""

    workspace: Annotated[
        str | os.PathLike[str] | None,
        Option(Text(max_chars_over_http=4096), Flag("DIR", "Where tools work. Default: this folder.")),
    ]
    reasoning: Annotated[
        str | None,
        Option(
            # Jazz says `disable`, and YAML reads `off` as false.
            Choice(Reasoning, synonyms=((False, "none"), ("disable", "none"), ("off", "none"))),
            Flag("LEVEL", "none, minimal, low, medium or high."),
            in_files=True,
        ),
    ]
    approval_policy: Annotated[
        str | None,
        Option(
            Choice(Risk),
            Flag("RISK", "The highest risk that runs without asking: read-only (default), low-risk, high-risk."),
            in_files=True,
        ),
    ]
    conversation: Annotated[
        str | None,
        Option(Text(), Flag("ID", "Continue that conversation, or begin it.")),
    ]
    on_message: Annotated[
        str | None,
        Option(
            Choice(OnMessage),
            Flag("HOW", "If the conversation has an active run: steer, queue or interrupt it."),
            in_files=True,
        ),
    ]
    key: Annotated[
        str | None,
        Option(Text(), Flag("K", "Idempotency key: the same key gives the same run.")),
    ]
    deliver: Annotated[
        str | None,
        Option(Text(), Flag("SERVICE:CHAT", "Also send approvals and the answer there, or to a URL of [deliver].")),
    ]
    metadata: Annotated[
        Mapping[str, str | int | float | bool] | None,
        Option(Labels(), Flag("NAME=VALUE", "A label by which to find the run. Give the flag once for each.")),
    ]
    context: Annotated[
        Any,
        Option(Json(is_object=False), Flag("JSON", "Data for tools and hooks, which the model never sees.")),
    ]
    model_settings: Annotated[
        Mapping[str, Any] | None,
        Option(Json(), Flag("JSON", 'How the model samples, as in {"temperature": 0}.')),
    ]
    #: Files in the workspace, which are shown to a model that supports vision.
    images: Annotated[Sequence[str | os.PathLike[str]], Option(TextList(max_items_over_http=20))]
    compact: Annotated[bool, Option(Switch(), Flag(None, "Summarise the conversation's earlier turns first."))]
    #: The principals who may decide the run's approvals.
    approvers: Annotated[Sequence[str] | None, Option(TextList())]
    stream: Annotated[
        bool,
        Option(Switch(), Flag(None, "Show the model's text on standard error as it is written.")),
    ]
    #: Puts the run ahead of the others on its queue, for when a person is waiting.
    urgent: Annotated[bool, Option(Switch())]
    detach: Annotated[
        bool,
        Option(Switch(), Flag(None, "Print the run's id and return. A worker must be running.")),
    ]
    #: Whose run it is, for idempotency keys, grants and daily budgets.
    principal: Annotated[str, Option(Text())]
    #: How many of its agent's conversations are kept. The agent's own setting wins.
    max_conversations: Annotated[int | None, Option(Count(100_000), in_files=True, over_http=False)]


class SubmitOptions(StartOptions, total=False):
    """The keywords of `submit`."""

    agent: Annotated[
        AgentChoice,
        Option(Text(), Flag("NAME", "An agent's name, or the path of its file.")),
    ]
    #: A type that pydantic can validate, or a JSON Schema.
    output_type: Annotated[type | Mapping[str, Any] | None, Option(Json(), over_http=False)]
    output_schema: Annotated[
        Mapping[str, Any] | None,
        Option(Json(in_file=True), Flag("FILE", "A JSON Schema that the answer must fit.")),
    ]


# The two below choose among the options above, and declare none of their own.
class _SharedRunOptions(TypedDict, total=False):
    max_cost_usd: float | None
    max_tokens: int | None
    timeout: str | float | timedelta | None
    context: Any


class FlowOptions(_SharedRunOptions, total=False):
    """The keywords of `start`."""

    on_approval: str | None
    workspace: str | os.PathLike[str] | None
    key: str | None
    deliver: str | None
    metadata: Mapping[str, str | int | float | bool] | None
    approvers: Sequence[str] | None
    urgent: bool
    detach: bool
    principal: str


class ChildOptions(_SharedRunOptions, total=False):
    """The keywords of a flow's `ctx.run` and `ctx.map`."""

    max_iterations: int | None
    model: str | None
    model_settings: Mapping[str, Any] | None
    output_type: type | Mapping[str, Any] | None
