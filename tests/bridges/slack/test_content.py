"""What is read from a Slack message."""

from jazz_bridges.slack import content


def test_a_link_keeps_its_address_unless_slack_has_only_added_a_scheme():
    typed = {
        "<https://a.example/OPS-42|OPS-42>": "OPS-42 (https://a.example/OPS-42)",
        "<http://a.example|a.example> <mailto:a@b.example|a@b.example>": "a.example a@b.example",
        "<#C1|ops> <!subteam^S1|@oncall> <!date^1^{time}|noon>": "#ops @oncall noon",
    }
    assert {markup: content.as_typed(markup) for markup in typed} == typed


def test_a_shared_alert_keeps_its_blocks_and_its_links():
    button = {"type": "button", "text": {"type": "plain_text", "text": "Runbook"}, "url": "https://b.example"}
    blocks = [
        {"type": "section", "text": {"type": "mrkdwn", "text": "Disk full"}},
        {"type": "actions", "elements": [button]},
    ]
    shared = {"is_share": True, "text": "Incident", "title_link": "https://a.example"}
    [quote] = content.shared_in({"attachments": [shared | {"message_blocks": [{"message": {"blocks": blocks}}]}]})
    assert quote.text == "https://a.example\nIncident\nDisk full\nRunbook (https://b.example)"


def test_a_canvas_is_saved_as_the_page_that_it_is():
    assert (
        content.attachment({"name": "Plan", "mimetype": "application/vnd.slack-docs"}, is_own=True).name == "Plan.html"
    )
