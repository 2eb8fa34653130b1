"""Scripts for the scripted model, and short ways to read a run's events."""

from jazz_workers.testing import Reply, call


def use(*calls):
    return Reply(calls=calls)


def then_report(*calls):
    """A script that makes the calls, and answers with their results."""
    return lambda request: " | ".join(request.results) if request.results else use(*calls)


def in_turn(replies):
    """A script that gives these replies one after another, whatever it is asked."""
    left = iter(replies)
    return lambda request: next(left)


def endless(request):
    """A script that makes a new call in every turn."""
    return Reply(f"step {request.turn}", [call("peek", label=str(request.turn))])


def spawn(task, **more):
    return call("spawn_subagent", task=task, **more)


def by_prompt(**calls):
    """A script in which a run makes the calls listed under its prompt and reports them. Others repeat their prompt."""

    def script(request):
        if request.prompt in calls:
            return then_report(*calls[request.prompt])(request)
        return request.prompt

    return script


def said_by_user(request):
    return [message["content"] for message in request.messages if message["role"] == "user"]


def slow_then_echo(request):
    """A script that answers the message "first" with a held call, and anything else with all that the user said."""
    if request.messages[-1]["content"] == "first":
        return use(call("charge", label="slow", hold=True))
    return " + ".join(said_by_user(request))


def billed_usd(model):
    """Return what the replies so far cost, at the prices that a test fleet gives the scripted model."""
    return (model.prompt_tokens + 4 * model.completion_tokens) / 10**6


def _events(run):
    """Return a run's events, and check in passing that the typed form of each has all that its data has."""
    events = list(run.events(follow=False))
    for event in events:
        assert event.data.keys() <= event.typed.model_dump(by_alias=True).keys(), event
    return events


def types(run):
    return [event.type for event in _events(run)]


def events_of(run, kind):
    return [event for event in _events(run) if event.type == kind]
