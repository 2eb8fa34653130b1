"""The bodies of requests. Only their shape is checked here: the client checks the rest, as for any caller."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, assert_never

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.alias_generators import to_camel

from jazz_workers.client.names import MAX_USER_ID_CHARS
from jazz_workers.config import option_kinds as kinds
from jazz_workers.config.jazz_toml_serving import Tenant
from jazz_workers.config.run_options import FlowOptions, ForkOptions, LimitOptions, SubmitOptions
from jazz_workers.core.choices import Right
from jazz_workers.core.journal.entries import Metadata

Principal = Annotated[str, Field(min_length=1, max_length=MAX_USER_ID_CHARS, pattern=r"^[^\x00-\x1f~]+$")]


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True, allow_inf_nan=False)

    def options(self, *besides: str) -> dict[str, Any]:
        """Return the fields that have a value, but for those named, as keywords for the client."""
        return self.model_dump(exclude_none=True, exclude_unset=True, exclude=set(besides))


class Acting(Body):
    principal: Principal | None = None


class Cancelling(Acting):
    force: bool = False


class Erasing(Body):
    principal: Principal | None = None
    tenant: Tenant | None = None


class NewToken(Body):
    tenant: Tenant
    principal: Principal | None = None
    can: list[Right] | None = None
    expires: Annotated[str, Field(max_length=100, examples=["90d", "forever"])] | None = None
    context: Any = None
    requests_per_minute: int | None = None


class BudgetChange(Body):
    """A null removes a limit, and one that is left out stays."""

    usd_per_day: float | None = None
    usd_per_month: float | None = None
    runs_at_once: int | None = None


class Saying(Acting):
    text: Annotated[str, Field(min_length=1)]


class Approving(Acting):
    always: bool = False
    wider: bool = False
    arguments: dict[str, Any] | None = None


class Denying(Acting):
    reason: str | None = None


def _type_of(kind: kinds.Kind) -> Any:
    match kind:
        case kinds.Count():
            return Annotated[int, Field(ge=1, le=kind.maximum)]
        case kinds.Dollars():
            return Annotated[float, Field(gt=0, le=kind.maximum)]
        case kinds.Duration():
            return Annotated[str, Field(max_length=100, examples=["30m"])]
        case kinds.Name():
            return str
        case kinds.Choice():
            return kind.over_http or kind.words
        case kinds.Text():
            return Annotated[str, Field(max_length=kind.max_chars_over_http)]
        case kinds.TextList():
            return Annotated[list[str], Field(max_length=kind.max_items_over_http)]
        case kinds.Labels():
            return Metadata
        case kinds.Json():
            return dict[str, Any] if kind.is_object else Any
        case kinds.Switch():
            return bool
        case _:
            assert_never(kind)


def _with_options(base: type[Body], keywords: type) -> type[Body]:
    """Extend a body with a field for each run option of a `TypedDict` that it does not have yet."""
    fields: dict[str, Any] = {}
    for name, option in kinds.declared(SubmitOptions).items():
        if name in keywords.__annotations__ and option.over_http and name not in base.model_fields:
            annotation = _type_of(option.kind)
            fields[name] = (bool, False) if annotation is bool else (annotation | None, None)
    return create_model(f"{base.__name__}With{keywords.__name__}", __base__=base, **fields)


# mypy cannot follow a class that is made at run time, so it is shown one without the options.
if TYPE_CHECKING:

    class _LimitFields(Body): ...

    class _ForkFields(Body): ...
else:
    _LimitFields = _with_options(Body, LimitOptions)
    _ForkFields = _with_options(Body, ForkOptions)


class _Prompting(_ForkFields, Acting):
    prompt: Annotated[str, Field(min_length=1)]


if TYPE_CHECKING:
    _SubmitFields = _Prompting
    _FlowFields = Acting
else:
    _SubmitFields = _with_options(_Prompting, SubmitOptions)
    _FlowFields = _with_options(Acting, FlowOptions)


class Limits(_LimitFields):
    pass


class Forking(_ForkFields):
    at: Annotated[int, Field(ge=0, description="How many iterations to keep.")]


class NewRun(_SubmitFields):
    detach: Annotated[bool, Field(description="It has no effect: the reply never waits for the run.")] = True


class NewFlow(_FlowFields):
    input: Annotated[dict[str, Any], Field(description="The flow's parameters by name.")] = Field(default_factory=dict)


class NewReminder(Acting):
    request: Annotated[str, Field(examples=["tomorrow 9:00 call the bank"])]
    deliver: Annotated[str, Field(examples=["telegram:1001"])]


class Zone(Body):
    timezone: Annotated[str, Field(max_length=100, examples=["Europe/Paris"])]


class Failure(BaseModel):
    ok: Literal[False]
    error: str
    error_code: str = Field(alias="errorCode")


class OpenAiFailure(BaseModel):
    error: Annotated[dict[str, str | None], Field(description="Its `message` and its `code`.")]
