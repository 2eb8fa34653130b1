"""A loopback server for OpenAI's transcription API. A recording is its own words, in UTF-8."""

from aiohttp import web

from support.chats.service import Refusal, Service, require

FORMATS = ("flac", "m4a", "mp3", "mp4", "mpeg", "mpga", "oga", "ogg", "wav", "webm")


class Transcriber(Service):
    SECONDS = 30

    def table(self, **keys):
        """Return its table for `[models]`."""
        return {"model": "openai/whisper-1", "api_base": f"{self.url}/v1", **keys}

    async def _handle(self, request):
        try:
            require(request.path == "/v1/audio/transcriptions", "no such path")
            return web.json_response(await self._call("transcribe", dict(await request.post())))
        except Refusal as refusal:
            return web.json_response({"error": {"message": refusal.description}}, status=refusal.status)

    async def transcribe(self, fields):
        require(fields["file"].filename.rpartition(".")[2] in FORMATS, "Invalid file format")
        return {"text": fields["file"].file.read().decode(), "usage": {"type": "duration", "seconds": self.SECONDS}}
