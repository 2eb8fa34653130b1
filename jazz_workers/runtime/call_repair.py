"""Mending a call before it is recorded, so that the journal, approvals and the model all see what really runs."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from jazz_workers.core.agent import slips
from jazz_workers.core.run.tool_calls import RawCall
from jazz_workers.tools.framework.invocation import parse_arguments
from jazz_workers.tools.toolbox import Toolbox

log = logging.getLogger(__name__)


async def repair_call(
    call: RawCall, toolbox: Toolbox, names: Collection[str], schemas: Mapping[str, dict[str, Any]]
) -> RawCall:
    """Return the call as it was meant. Arguments change only if the tool takes them mended, but not as sent."""
    call = replace(call, name=slips.plain_name(call.name, names), arguments=slips.with_controls_escaped(call.arguments))
    readings = slips.readings(call.arguments, schemas[call.name]) if call.name in schemas else []
    for arguments in (call.arguments, *readings) if readings else ():
        try:
            await parse_arguments(await toolbox.find(call.name), arguments)
        except Exception as error:  # A tool's own validators can raise anything. The call's step reports it.
            log.debug("a reading of a call does not fit: tool=%s %s", call.name, type(error).__name__)
        else:
            return replace(call, arguments=arguments)
    return call
