from jazz_workers import Agent, Reject, hook
from jazz_workers.testing import call

from support.scripts import events_of, spawn, then_report, use

billing = Agent(
    "billing", description="Invoices", instructions="You bill.", tools=["charge"], approval_policy="high-risk"
)
triage = Agent("triage", instructions="You sort.", tools=["peek"], handoffs=[billing])


def sort_then(*replies):
    """A script in which triage hands off, and billing gives these replies."""
    left = iter(replies)
    return lambda request: use(call("hand_off", agent="billing")) if "You sort" in request.system else next(left)


def test_the_other_agent_answers_with_its_own_prompt_and_tools_and_keeps_the_next_turn(fleet, model):
    model.script = sort_then("paid", "again")
    first, second = (triage.run_sync(prompt, conversation="c") for prompt in ("my invoice", "and now?"))
    assert (first.answer, first.agent, first.last_agent) == ("paid", "triage", "billing")
    assert (second.answer, second.last_agent) == ("again", "billing")
    assert [request.tools[0] for request in model.requests] == ["peek", "charge", "charge"]
    assert ["hand_off" in request.tools for request in model.requests] == [True, False, False]
    assert "Invoices" in str(model.requests[0].body["tools"]) and model.requests[2].prompt == "my invoice"


def test_the_runs_policy_holds_and_not_the_other_agents(fleet, model):
    model.script = sort_then(use(call("charge", label="card")), "could not")
    result = triage.run_sync("go", on_approval="deny")
    assert (result.tool_calls[-1].outcome, fleet.labels()) == ("declined", [])


def test_the_first_agents_hooks_go_on_applying(fleet, model):
    no_charges = hook("before_tool", name="guard")(lambda call: Reject("no") if call.name == "charge" else None)
    model.script = sort_then(use(call("charge", label="card")), "could not")
    agent = Agent("careful", instructions="You sort.", hooks=[no_charges], handoffs=[billing])
    assert fleet.submit(agent=agent).result(60).tool_calls[-1].outcome == "declined"


def test_it_can_hand_off_only_to_those_it_lists(fleet, model):
    fleet.add_agent("admin", "You rule.")
    model.script = then_report(call("hand_off", agent="admin"))
    assert "cannot hand off to 'admin'" in triage.run_sync("go").answer


def test_agent_files_that_pass_a_run_to_and_fro_are_stopped(fleet, model):
    fleet.add_agent("ping", "pong", handoffs=["pong"], tools=[])
    fleet.add_agent("pong", "ping", handoffs=["ping"], tools=[])
    model.script = lambda request: use(call("hand_off", agent=request.system[:4]))
    fleet.start_workers()
    run = fleet.submit(agent="ping")
    assert not run.result(60).ok and 2 <= len(events_of(run, "handed_off")) <= 20


def test_the_model_is_told_which_sub_agents_there_are_and_a_child_says_which_tools_it_lacks(fleet, model):
    fleet.add_agent("cashier", "You charge.", description="Takes payments", tools=["charge", "peek"])
    model.script = lambda r: "no" if r.prompt == "pay" else then_report(spawn("pay", agent="cashier"))(r)
    run = fleet.submit(agent=Agent("boss", tools=["spawn_subagent", "peek"]))
    assert run.result(60).ok and "Takes payments" in str(model.requests[0].body["tools"])
    child = fleet.client.get(events_of(run, "child_spawned")[0].data["childId"])
    assert "does not get charge" in events_of(child, "prepared")[0].data["notices"][0]


def test_an_untyped_run_takes_the_output_type_of_the_agent_that_answers(fleet, model):
    model.script = sort_then("[1, 2]")
    typed = Agent("billing", output_type=set[int])
    assert Agent("front", instructions="You sort.", handoffs=[typed]).run_sync("go").output == {1, 2}


def test_an_approval_names_the_agent_that_has_the_run_now(fleet, model):
    model.script = sort_then(use(call("charge", label="card")))
    fleet.client.submit("go", agent=triage)
    assert fleet.pending()[0].asked_by == "billing"
