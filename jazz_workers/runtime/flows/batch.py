"""The children that one `ctx.run` or `ctx.map` asks for, and their results."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from jazz_workers.config.agent_objects import CompiledAgent, CompiledFlow, compiled_of
from jazz_workers.config.canonical_json import canonical
from jazz_workers.config.option_models import CallerOptions, check_options
from jazz_workers.config.run_options import ChildOptions, SubmitOptions
from jazz_workers.config.typed_options import output_type_of
from jazz_workers.core.api_models import RunResult
from jazz_workers.core.flow.state import Child, Step
from jazz_workers.core.journal import entries as e
from jazz_workers.core.text import MAX_PROMPT_BYTES, excerpt, title_of
from jazz_workers.errors import InputError
from jazz_workers.store.runs.header import Header

DEFAULT_CONCURRENCY = 10


@dataclass(frozen=True)
class Batch:
    target: object
    inputs: Sequence[object]
    concurrency: int
    options: ChildOptions

    @cached_property
    def compiled(self) -> CompiledAgent | None:
        return compiled_of(self.target)

    @property
    def name(self) -> str:
        return self.compiled.definition.name if self.compiled else str(self.target).strip().lower()

    @property
    def is_of_flows(self) -> bool:
        """A name is a flow's if the inputs are dicts, and an agent's if they are prompts."""
        return isinstance(self.compiled, CompiledFlow) if self.compiled else isinstance(self.inputs[0], Mapping)

    @property
    def keywords(self) -> SubmitOptions:
        """The options as `submit` would get them."""
        return cast(SubmitOptions, {**self.options, "agent": self.target})

    @cached_property
    def checked_options(self) -> CallerOptions:
        return check_options(self.options, ChildOptions)

    @cached_property
    def prompts(self) -> list[str]:
        """Each child's prompt, or for a flow its input as JSON. Raises `InputError` if any is of no use."""
        if not (self.compiled or isinstance(self.target, str)):
            raise InputError(f"a child is an Agent, a flow or a name, and not {self.target!r:.80}")
        if not (isinstance(self.concurrency, int) and self.concurrency > 0):
            raise InputError(f"concurrency is a whole number above 0, not {self.concurrency!r}")
        return [self._prompt(number, given) for number, given in enumerate(self.inputs)]

    @property
    def identity(self) -> str:
        """Limits and models are left out, so that they can be changed for a resume."""
        return hashlib.sha256(canonical([self.prompts, self.options.get("context")]).encode()).hexdigest()

    @property
    def summary(self) -> dict[str, object]:
        """What people are shown of the step."""
        return {"input": excerpt(self.prompts[0], 200)} if len(self.inputs) == 1 else {"items": len(self.inputs)}

    def results(self, step: Step, parent: e.Created) -> list[RunResult[Any]]:
        return [self._result(child, prompt, parent) for child, prompt in zip(step.children, self.prompts, strict=True)]

    def _prompt(self, number: int, given: object) -> str:
        which = f"the input {number} for {self.name}" if len(self.inputs) > 1 else f"the input for {self.name}"
        if self.is_of_flows and isinstance(given, Mapping):
            given = canonical(dict(given))
        elif self.is_of_flows or not (isinstance(given, str) and given.strip()):
            wanted = "a dict of the flow's parameters" if self.is_of_flows else "a prompt that is not empty"
            raise InputError(f"{which} must be {wanted}, and is {given!r:.60}")
        if len(given.encode()) > MAX_PROMPT_BYTES:
            raise InputError(f"{which} is larger than the limit of 1 MB")
        return given

    def _result(self, child: Child, prompt: str, parent: e.Created) -> RunResult[Any]:
        ending = child.ending
        assert ending
        fields = child.totals | {"status": ending.status, "title": title_of(prompt)}
        fields |= {"parent_id": parent.run_id, "principal": parent.principal}
        known = {"error": ending.error, "error_code": ending.error_code, "metadata": parent.metadata}
        summary = Header(child.run_id, fields).summary_fields() | known | {"is_flow": self.is_of_flows}
        return RunResult.model_validate(summary | {"answer": ending.answer, "output": self._output(ending)})

    def _output(self, ending: e.Ended) -> Any:
        if ending.status != "succeeded" or ending.answer is None:
            return None
        if not ending.is_json:
            return ending.answer
        return self._parse(ending.answer)

    @cached_property
    def _parse(self) -> Callable[[str], Any]:
        output_type = output_type_of(self.keywords)
        return output_type.parse if output_type else json.loads
