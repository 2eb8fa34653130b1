"""What a run keeps of its hooks: at which points it has any, and their verdicts on its messages and its answer."""

from dataclasses import dataclass

from jazz_workers.core.context.transcript import Note, Transcript
from jazz_workers.core.journal import entries as e

LEFT_OUT = "[A message from the user is left out here, because it did not pass the application's checks.]"


@dataclass
class HookState:
    points: tuple[e.HookPoint, ...] | None = None  # None until a worker has looked the hooks up
    refusal: e.Verdict | None = None  # which ends the run
    on_answer: e.Verdict | None = None  # on the latest reply

    def has(self, point: e.HookPoint) -> bool:
        return point in (self.points or ())

    def apply_to_message(self, verdict: e.Verdict, note: Note, transcript: Transcript) -> None:
        """A rejected task ends the run. After a later message the work goes on, and the model says what happened."""
        if verdict.outcome == "failed" or (verdict.outcome == "rejected" and note is transcript[0]):
            self.refusal = verdict
            return
        note.is_checked = True
        if verdict.outcome == "rejected":
            transcript.reword(note, f"{LEFT_OUT} Tell them so. The reason: {verdict.reason}", with_images=False)
        elif verdict.replacement is not None:
            transcript.reword(note, verdict.replacement, with_images=True)

    def apply_to_answer(self, verdict: e.Verdict) -> None:
        if verdict.outcome == "failed":
            self.refusal = verdict
        else:
            self.on_answer = verdict
