"""A run with no Redis and no worker: the core decides, and a test says what the model and the tools answer."""

import json

from jazz_workers.core.agent.actions import AskModel, Prepare
from jazz_workers.core.agent.lineage import continue_from
from jazz_workers.core.agent.next_action import next_action
from jazz_workers.core.billing.money import Usage
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.context.offload import OFFLOAD_FROM_CHARS, shown_part
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.profile import ModelProfile
from jazz_workers.core.programs import fold
from jazz_workers.core.run.actions import StartCall, Write
from jazz_workers.core.run.kernel import Moment
from jazz_workers.core.run.tool_calls import RawCall, accept_calls
from jazz_workers.testing.provider_rules import find_violation

TOOLS = tuple(e.ToolSpec(name=name, description="", parameters={}) for name in ("peek", "retrieve_tool_result"))


def tokens_in(request):
    """At the 4 bytes a token that the simulated model has."""
    calls = [call["function"]["arguments"] for message in request.messages for call in message.get("tool_calls", ())]
    return (
        len("".join([m["content"] or "" for m in request.messages] + calls + [json.dumps(request.tools)]).encode()) // 4
    )


class Simulation:
    def __init__(self, task="Find the heron.", *, window=4000, earlier=(), summarizer=None, count=None, **agent):
        self.id, self.earlier, self.count = f"run{len(earlier)}", earlier, count
        self.profile = ModelProfile(name="m", model="m", context_window=window, tokenizer=count and "t")
        smaller = summarizer and ModelProfile(name="s", model="s", context_window=summarizer)
        self.prepared = e.Prepared(
            profile=self.profile, system_prompt="You are a probe.", tools=TOOLS, summarizer=smaller
        )
        agent, limits = e.Agent(name="a", instructions="", **agent), e.RunLimits(max_iterations=10_000)
        created = e.Created(
            run_id=self.id, root_id=self.id, prompt=task, agent=agent, workspace="/", limits=limits, format=2
        )
        self.records, self.summary_requests, self.outputs = [e.Record(1, 0, created)], [], {}
        self.summarize = lambda request: "Steps were taken."
        self.run = self.successor()

    def successor(self):
        """The state as another worker would fold it."""
        run = fold(self.records)
        continue_from(run, [fold(before.records) for before in self.earlier])
        return run

    def kinds(self):
        return [record.entry.kind for record in self.records]

    def write(self, *entries):
        for entry in entries:
            self.records.append(e.Record(len(self.records) + 1, 0, e.decode(e.encode(entry))))
            self.run.apply(entry, 0)

    def next(self):
        """Go on until the model is to be asked for a reply, or the run has ended."""
        for _ in range(2000):
            match None if self.run.ended else next_action(self.run, Moment(0), count=self.count):
                case None:
                    return None
                case AskModel() as asking:
                    assert find_violation({"messages": asking.request.messages, "tools": asking.request.tools}) is None
                    return asking
                case AskForSummary(quote, request, through):
                    self.summary_requests.append(request)
                    text, spend = self.summarize(request), self.profile.spend(Usage())
                    done = (
                        e.Summarized(text=text, through=through, spend=spend)
                        if text
                        else e.ModelFailed(code="c", message="m")
                    )
                    self.write(quote.start(None), done)
                case Write(entries):
                    self.write(*entries)
                case Prepare():
                    self.write(self.prepared)
                case StartCall(state):
                    kept = self.outputs[state.call.id]
                    shown = shown_part(kept, state.call.id)
                    stored = {"has_body": shown is not kept, "offloads": len(kept) >= OFFLOAD_FROM_CHARS}
                    self.write(e.ToolFinished(call_id=state.call.id, name="peek", outcome="ok", text=shown, **stored))
        raise AssertionError(f"the core goes in circles: {self.kinds()[-10:]}")

    def step(self, text="", results=("ok",), arguments=None, **reply):
        """One iteration, with a call for each result. Returns the request that it answered."""
        if not (asking := self.next()):
            return None
        iteration = asking.quote.iteration
        arguments = arguments or [json.dumps({"step": iteration, "call": n}) for n in range(len(results))]
        calls = accept_calls(self.id, iteration, [RawCall("peek", given) for given in arguments], cut_off=False)
        self.outputs |= {call.id: result for call, result in zip(calls, results, strict=False)}
        spend = self.profile.spend(Usage(prompt=tokens_in(asking.request)))
        said = e.ModelReplied(
            iteration=iteration, text=text, calls=calls, spend=spend, prefix_hash=asking.view.prefix_hash, **reply
        )
        self.write(asking.quote.start(None), said)
        return asking.request

    def answer(self, text="done"):
        request = self.step(text, results=())
        self.next()
        return request
