import pytest

from jazz_workers import Client, RedisUnavailable


def test_a_plain_client_warns_that_it_is_not_the_tests(fleet, home, monkeypatch):
    monkeypatch.setenv("JAZZ_HOME", str(home))
    monkeypatch.setenv("JAZZ_REDIS_URL", f"unix://{home}/real.sock")
    with pytest.warns(RuntimeWarning, match="your real Redis"), pytest.raises(RedisUnavailable), Client() as jazz:
        jazz.runs()
