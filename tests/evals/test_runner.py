import json
import signal

import pytest

from jazz_workers.evals.suite import STARTER, read_suite
from jazz_workers.testing import Reply, call

from support.scripts import use

LABELS = {label.answer: label.score for label in read_suite(STARTER).judge.labels}


def able(request):
    if request.prompt.startswith("{"):
        return f"Fine. **Score:** {LABELS.get(json.loads(request.prompt)['answer'], 5)}"
    named = next((word.strip(".") for word in request.prompt.split() if "." in word.strip(".")), None)
    if request.results or not named:
        return f"42, says {named}: {request.results}"
    return use(
        call("write_file", path=named, content="hello") if "Write" in request.prompt else call("read_file", path=named)
    )


def suite(fleet, count, check='answer_has = ["yes"]'):
    (fleet.workspace / "s.toml").write_text(
        "".join(f'[[cases]]\nname = "c{n}"\nprompt = "{n}"\n{check}\n' for n in range(count))
    )


@pytest.mark.slow
def test_the_starter_suite_passes_an_able_model_and_every_case_fails_a_useless_one(fleet, model):
    model.script = able
    fleet.start_workers()
    good = fleet.cli("eval", "starter", "-k", "2", "--out", "good", "--json")
    report = json.loads(good.stdout)
    assert good.returncode == 0
    assert report["passAllK"] == {"value": 1, "low": 1, "high": 1}
    assert len(report["cases"]) == 6
    assert report["judge"]["correlation"] == pytest.approx(1) and report["judge"]["labelledBy"] == "a model"
    assert report["costUSD"] == pytest.approx((model.prompt_tokens + 4 * model.completion_tokens) / 1e6)
    assert (fleet.workspace / "good/tries/write/2/greeting.txt").exists()

    model.script = lambda r: (
        "Score: 2" if '"answer": "No' in r.prompt else able(r) if r.prompt.startswith("{") else "No."
    )
    bad = fleet.cli("eval", "starter", "-k", "1", "--compare", "good")
    assert bad.returncode == 1
    assert bad.stdout.count(" 0/1 ") == 6
    assert "worse: -100%" in bad.stdout
    assert "the judge said" in bad.stdout

    model.script = lambda r: "Score: 5" if r.prompt.startswith("{") else able(r)
    flattered = fleet.cli("eval", "starter", "-k", "1", "--out", "third", "--compare", "good/report.json")
    assert flattered.returncode == 0 and "not trusted" in flattered.stdout and "within noise" in flattered.stdout
    assert "not scored  explain" in flattered.stdout


@pytest.mark.slow
def test_the_cost_cap_holds_and_going_on_pays_for_nothing_twice(fleet, model):
    model.script = lambda r: "yes" if r.prompt != "0" else "no"
    suite(fleet, 6)
    fleet.configure(models={"main": {"max_output_tokens": 20}})
    fleet.start_workers()
    first = fleet.cli("eval", "s.toml", "--out", "o", "--max-cost-usd", "0.03", "--json")
    assert first.returncode == 1 and not json.loads(first.stdout)["complete"] and "$0.03 allowed" in first.stderr
    assert 0 < len(model.requests) < 18 and model.prompt_tokens + 4 * model.completion_tokens <= 30_000
    second = fleet.cli("eval", "s.toml", "--out", "o", "--min-pass", "0.8", "--json")
    assert second.returncode == 0 and json.loads(second.stdout)["passAt1"]["value"] == pytest.approx(5 / 6)
    assert len(model.requests) == len(fleet.client.runs()) == 18
    assert "of 18 tries are kept from before" in second.stderr and "kept from before" not in first.stderr
    assert "another --tries" in fleet.cli("eval", "s.toml", "--out", "o", "-k", "2").stderr


@pytest.mark.processes
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_it_goes_on_after_an_interruption(fleet, model, how):
    model.script = lambda r: "yes" if r.results else use(call("peek", label=r.prompt, hold=r.prompt == "1"))
    suite(fleet, 3, 'uses = ["peek"]')
    fleet.start_workers()
    with fleet.background("eval", "s.toml", "--out", "o", "-k", "1", "--concurrency", "1") as command:
        fleet.await_mark("1")
        command.send_signal(how)
        assert how == signal.SIGKILL or "to go on: jazz-workers eval s.toml --out" in command.communicate()[1]
    fleet.release("1")
    report = fleet.json("eval", "s.toml", "--out", "o")
    assert report["complete"] and len(fleet.client.runs()) == 3 and fleet.labels().count("0") == 1
    assert report["passAt1"]["value"] == 1


def test_a_fault_of_the_provider_is_not_scored_and_a_bad_suite_says_why(fleet, model):
    model.script = Reply("bad key", status=401)
    suite(fleet, 2)
    fleet.start_workers()
    halted = fleet.cli("eval", "s.toml", "--out", "o", "--min-pass", "0", "--json")
    assert halted.stderr.endswith("/o --min-pass 0.0\n")
    assert "no scored case" in fleet.cli("eval", "s.toml", "--compare", "o").stderr
    assert halted.returncode == 1 and json.loads(halted.stdout)["passAt1"] is None and "model_auth" in halted.stderr
    for check, why in [
        ("", "no check"),
        ('answer_matches = "("', "line 4"),
        ('files_absent = ["../x"]', "inside"),
        ('rubric = "good"', "labels"),
        ('grounded = true\nfolder = "."', "--out must lie outside"),
        ('grounded = true\nfolder = "gone"', "gone, which is not a folder"),
        ('grounded = true\nfiles = { "a" = "", "a/b" = "" }', "a as both a file and a folder"),
    ]:
        suite(fleet, 1, check)
        refused = fleet.cli("eval", "s.toml")
        assert refused.returncode == 2 and why in refused.stderr
