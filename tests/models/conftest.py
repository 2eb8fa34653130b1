import asyncio
import gc

import pytest

from jazz_workers.config.settings import load_settings
from jazz_workers.models.providers import Providers


@pytest.fixture(scope="session")
def litellm_loaded(tmp_path_factory):
    """Import LiteLLM as a worker does. Collecting garbage among its many objects would cost seconds, so none is."""
    settings = load_settings({"JAZZ_HOME": str(tmp_path_factory.mktemp("home"))})
    gc.disable()
    try:
        asyncio.run(Providers(settings).warm_up())
        gc.freeze()
    finally:
        gc.enable()


@pytest.fixture
def without_shortcuts(litellm_loaded, monkeypatch):
    """Send every request by `litellm.acompletion`, as those to most providers are."""
    monkeypatch.setattr("jazz_workers.models.litellm_model.SHORTCUTS", {})
