"""Importing a worker's plugins so that one that ends the process, and so raises nothing, still leaves its name."""

import logging
from collections.abc import Callable

from jazz_workers.config.settings import Settings
from jazz_workers.dispatch import share_current_app
from jazz_workers.tools.framework.registry import import_plugin

log = logging.getLogger(__name__)

#: It is called with the name of each plugin before its import, and with None after the last.
OnImport = Callable[[str | None], None]


def import_plugins(settings: Settings, on_import: OnImport | None) -> None:
    for name in settings.file.plugins:
        log.info("importing the plugin %s", name)
        if on_import:
            on_import(name)
        import_plugin(settings, name)
    share_current_app()
    if on_import:
        on_import(None)
