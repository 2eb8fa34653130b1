import pytest


@pytest.fixture(params=["socket", "http"])
def start(request, rig):
    """Starts a bridge, once in Socket Mode and once for the Events API."""
    if request.param == "socket":
        return lambda: rig.start("slack")
    return rig.start_slack_over_http
