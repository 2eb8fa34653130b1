"""The models that check run options, made from the declarations in `run_options.py`."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, assert_never, cast

from pydantic import BeforeValidator, Field, ValidationError, create_model

from jazz_workers.config import option_kinds as kinds
from jazz_workers.config.field_types import AnyCase, DurationMs, Names, Number, duration_as_text
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.config.sections import Section, explain_error
from jazz_workers.core.billing.money import to_nanousd
from jazz_workers.core.journal.entries import Metadata, RunLimits
from jazz_workers.core.text import suggestion
from jazz_workers.errors import InputError

# The order of the fields goes into an eval suite's digest, which is stored.
_ALL = kinds.declared(SubmitOptions, first=("model", "reasoning", "approval_policy"))
_IN_FILES = {name: option for name, option in _ALL.items() if option.in_files}
_ONLY_FOR_CALLERS = {
    name: option
    for name, option in _ALL.items()
    if not option.in_files
    and not isinstance(option.kind, kinds.Text | kinds.TextList | kinds.Labels | kinds.Json | kinds.Switch)
}
#: The keywords that `CallerOptions` checks. `build_run` has a rule of its own for each of the others.
CHECKED_KEYWORDS = frozenset({*_IN_FILES, *_ONLY_FOR_CALLERS})


def _replace_synonym(choice: kinds.Choice, value: Any) -> Any:
    if not isinstance(value, str | bool):
        return value
    spelling = value.strip().lower() if isinstance(value, str) else value
    return dict(choice.synonyms).get(spelling, value)


def _type_of(kind: kinds.Kind) -> Any:
    match kind:
        case kinds.Count():
            return Annotated[int, Number, Field(gt=0, le=kind.maximum)]
        case kinds.Dollars():
            return Annotated[float, Number, Field(gt=0, le=kind.maximum)]
        case kinds.Duration():
            return DurationMs
        case kinds.Name():
            return Annotated[str, Field(min_length=1, max_length=200)]
        case kinds.Choice():
            return Annotated[kind.words, AnyCase, BeforeValidator(partial(_replace_synonym, kind))]
        case kinds.Text():
            return str
        case kinds.TextList():
            return Names
        case kinds.Labels():
            return Metadata
        case kinds.Json():
            return Any
        case kinds.Switch():
            return bool
        case _:
            assert_never(kind)


def _fields(options: Mapping[str, kinds.Option]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, option in options.items():
        annotation = _type_of(option.kind) | None
        if isinstance(option.kind, kinds.Duration):
            fields[f"{name}_ms"] = (annotation, Field(None, alias=name))
        else:
            fields[name] = (annotation, None)
    return fields


# mypy cannot follow a class that is made at run time, so it is shown one on which an option may have any type.
if TYPE_CHECKING:

    class _FileFields(Section):
        def __getattr__(self, option: str) -> Any: ...

    class _CallerFields(Section): ...

else:
    _FileFields = create_model("_FileFields", __base__=Section, **_fields(_IN_FILES))
    _CallerFields = create_model("_CallerFields", __base__=Section, **_fields(_ONLY_FOR_CALLERS))


class RunOptions(_FileFields):
    """The run options that an agent file, a workflow or an eval suite may set."""

    def over(self, limits: RunLimits) -> RunLimits:
        """Return `limits`, with each one that is set here replaced."""
        given = self.model_dump(include=set(RunLimits.model_fields), exclude_none=True)
        if self.max_cost_usd is not None:
            given["max_cost_nanousd"] = to_nanousd(self.max_cost_usd)
        return limits.model_copy(update=given)

    def as_keywords(self) -> SubmitOptions:
        """Return the options that are set here, as keywords for `submit`."""
        keywords = {}
        for name, option in _IN_FILES.items():
            is_duration = isinstance(option.kind, kinds.Duration)
            value = getattr(self, f"{name}_ms" if is_duration else name)
            if value is not None:
                keywords[name] = f"{value}ms" if is_duration else value
        return cast(SubmitOptions, keywords)


class CallerOptions(_CallerFields, RunOptions):
    """The checked options of one call of `submit`, `fork` or `resume`."""


#: For keywords that other libraries have, where the nearest of our names would mislead.
_ADVICE = {
    "api_key": "; a model's key is never stored with a run, so supply it from a @model_key function",
    "deps": "; give data as context, and open connections in a @lifespan",
    "message_history": "; give the turns one conversation, as in conversation='ticket-88'",
}


def check_options(given: Mapping[str, object], keywords: type) -> CallerOptions:
    """Check a caller's options. `keywords` is the `TypedDict` that the caller's method takes."""
    known = keywords.__annotations__
    values = {}
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}{_ADVICE.get(name) or suggestion(name, known)}")
        if name in CHECKED_KEYWORDS:
            values[name] = duration_as_text(value) if isinstance(_ALL[name].kind, kinds.Duration) else value
    try:
        return CallerOptions.model_validate(values)
    except ValidationError as invalid:
        raise InputError(explain_error(invalid.errors()[0])) from None
