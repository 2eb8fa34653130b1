"""Taking in the files of a message: saving them in the chat's workspace, and transcribing recordings."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from jazz_bridges import attachments
from jazz_bridges.context import BridgeContext
from jazz_bridges.message_types import Attachment, Quote
from jazz_bridges.names import plain_name
from jazz_bridges.retries import limited_tries
from jazz_workers import Letter, Undeliverable

MAX_ATTACHMENTS = 20


class IncomingFiles:
    """What has come of each file is noted in the letter, so that another try neither fetches it nor pays again."""

    def __init__(
        self,
        bridge: BridgeContext,
        letter: Letter,
        key: str,
        principal: str,
        reply: Callable[[str, str], Awaitable[None]],
    ) -> None:
        self._bridge = bridge
        self._letter = letter
        self._key = key
        self._principal = principal
        self._reply = reply
        self.paths: list[str] = []
        self.images: list[str] = []
        self.spoken: list[str] = []  # the sender's own words
        self.recordings: list[Quote] = []  # the words of any other audio
        self.remarks: list[str] = []  # for the model

    async def take(self, number: int, attachment: Attachment, workspace: Path) -> None:
        note = f"file {number}"
        if note not in self._letter.notes:
            await self._letter.save(**{note: await self._fetch(number, attachment, workspace)})
        taken = self._letter.notes[note]
        what = "your voice message" if attachment.is_voice else plain_name(attachment.name)
        if path := taken.get("path"):
            self.paths.append(path)
            if attachment.is_image:
                self.images.append(path)
        if transcript := taken.get("transcript"):
            if attachment.is_voice:
                self.spoken.append(transcript)
                self.remarks.append("They spoke this, and it was transcribed, so a word may be wrong.")
            else:
                self.recordings.append(Quote(kind="forward", author=f"the recording {what}", text=transcript))
        if problem := taken.get("unheard"):
            await self._reply(f"I could not listen to {what}: {problem}. Write the words instead.", note)
            self.remarks.append(f"You cannot hear the audio in {plain_name(attachment.name)}, and they were told so.")
        if problem := taken.get("missing"):
            await self._reply(f"I did not get {what}: {problem}.", note)
            self.remarks.append(f"The file {plain_name(attachment.name)} did not arrive, and they were told why.")

    async def _fetch(self, number: int, attachment: Attachment, workspace: Path) -> dict[str, str]:
        """A voice message is kept only as its words."""
        options = self._bridge.options
        if number >= MAX_ATTACHMENTS:
            return {"missing": f"a message may have at most {MAX_ATTACHMENTS} files. Send it in another message"}
        taken = {}
        try:
            async with limited_tries(self._letter, f"download {number}"):
                data = await attachments.download(self._bridge.adapter, attachment, options.max_file_mb)
            if not attachment.is_voice:
                taken["path"] = await attachments.save(data, attachment.name, workspace, f"{self._key}:{number}")
        except Undeliverable as error:
            return {"missing": str(error)}
        if attachment.is_audio:
            try:
                taken["transcript"] = await self._transcribe(number, attachment, data)
            except Undeliverable as error:
                taken["unheard"] = str(error)
        return taken

    async def _transcribe(self, number: int, attachment: Attachment, audio: bytes) -> str:
        model = self._bridge.options.transcriber
        if not model:
            table = self._bridge.box.service
            raise Undeliverable(f"to hear audio I need a transcriber, which this bot's owner sets under [{table}]")
        name = attachments.safe_name(attachment.name, self._key)
        async with limited_tries(self._letter, f"transcription {number}"):
            text = await self._bridge.engine.transcribe(model, name, audio, attachment.seconds, self._principal)
        if not text:
            raise Undeliverable("I heard no words in it")
        return text
