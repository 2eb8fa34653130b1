"""`jev_decide`, which asks the judge typed questions about a text."""

from typing import Annotated

from pydantic import BaseModel, Field

from jazz_workers.core.journal import entries as e
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.judge.questions import MAX_LEVELS, MAX_OPTIONS, MAX_STATE_CHARS, UNSURE, Answer, Part, Question
from jazz_workers.tools.builtin.judge.reporting import MAX_QUESTIONS, Text, judge_tool, record_and_report, ruling_line
from jazz_workers.tools.framework.context import BuiltinContext


class Asked(BaseModel):
    text: Text
    # The options are a list, because not every model provider accepts an object with free keys.
    options: Annotated[list[Text], Field(min_length=2, max_length=MAX_OPTIONS)] | None = None
    levels: Annotated[list[Text], Field(min_length=2, max_length=MAX_LEVELS)] | None = None

    def as_question(self) -> Question:
        if self.options and (self.levels or len(set(self.options)) < 2):
            raise ToolError("give a question either `options`, of which two or more differ, or `levels`, or neither")
        options = {option: option for option in self.options} if self.options else None
        return Question(text=self.text, options=options, levels=self.levels)


@judge_tool(deferred=True)
async def jev_decide(
    ctx: BuiltinContext,
    state: Annotated[str, Field(min_length=1, max_length=MAX_STATE_CHARS)],
    questions: Annotated[list[Asked], Field(min_length=1, max_length=MAX_QUESTIONS)],
) -> str:
    """Ask a fast judge questions about a text: yes or no, one of several `options`, or a score on ordered `levels`."""
    by_id = {f"q{number}": question.as_question() for number, question in enumerate(questions)}
    asked = await ctx.judge.ask(ctx.run_id, [Part(state, by_id)])
    rulings = [_ruling(question, asked.answers.get(id_)) for id_, question in by_id.items()]
    report = "\n".join(map(ruling_line, rulings))
    return await record_and_report(ctx, asked.entry("decide", rulings, call_id=ctx.call_id), report)


def _ruling(question: Question, answer: Answer | None) -> e.Ruling:
    subject = excerpt(question.text, 200)
    if answer is None:
        return e.Ruling(subject=subject, verdict=UNSURE)
    if question.levels and answer.score is not None:
        verdict = f"{question.levels[round(answer.score)]} ({answer.score + 1:.3g} of {len(question.levels)})"
    elif answer.choice:
        verdict = answer.choice
    elif answer.probability > 0.5:
        verdict = "yes"
    else:
        return e.Ruling(subject=subject, verdict="no", yes=False, probability=answer.probability)
    return e.Ruling(subject=subject, verdict=verdict, yes=True, probability=answer.probability)
