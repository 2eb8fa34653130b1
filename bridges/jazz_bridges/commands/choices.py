"""/model and /agent. Each says what is in use, and where a choice holds."""

from jazz_bridges.chat_state import ChatState, Setting
from jazz_bridges.commands.request import CommandRequest

DEFAULT = "default"


async def choose(setting: Setting, request: CommandRequest) -> str:
    """Change the model or the agent to the argument. If that is empty or not offered, list the choices."""
    chat = request.chat
    holder = chat.outer if chat.outer and request.is_outside_threads else chat
    offered = chat.offered(setting)
    by_name: dict[str, str | None] = {DEFAULT: None} | {name.lower(): name for name in offered}
    wanted = request.argument.lower()
    if wanted in by_name:
        await holder.keep(**{setting: by_name[wanted]})
        return f"The {setting} is now {await _in_use(setting, request)}, for {_place(holder, request)}."
    choices = f"This bot's owner offers no other {setting}."
    if offered:
        choices = f"Send {request.prefix}{setting} and one of: {', '.join(dict.fromkeys([DEFAULT, *offered]))}"
    if wanted:
        return f"That {setting} is not available. {choices}"
    chooser = next((each for each in (chat, chat.outer) if each and each.chosen(setting)), None)
    source = f"as chosen for {_place(chooser, request)}" if chooser else "by default"
    return f"The {setting} is {await _in_use(setting, request)}, {source}. {choices}"


async def _in_use(setting: Setting, request: CommandRequest) -> str:
    chat = request.chat
    if setting == "agent":
        return chat.agent or "general"
    return chat.model or await request.bridge.engine.model_of(chat.agent, chat.workspace) or "the workers' own"


def _place(chat: ChatState, request: CommandRequest) -> str:
    adapter = request.bridge.adapter
    if chat.outer:
        return "this thread" if adapter.has_threads else "this topic"
    if adapter.is_private(request.message.chat):
        return "this chat"
    return "everyone in this channel" if adapter.has_threads else "everyone in this group"
