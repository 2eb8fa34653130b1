"""`jazz-workers agents`"""

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output


def agents(workspace: flags.Workspace = None, as_json: output.Json = False) -> None:
    """List the agents of JAZZ_HOME, of the workspace and of workers' plugins."""
    from jazz_workers.client.validation import find_workspace
    from jazz_workers.config.settings import load_settings
    from jazz_workers.ops.agent_list import agents_in_plugins, describe_agents

    rows = describe_agents(load_settings(), find_workspace(workspace), with_client(agents_in_plugins))
    output.print_rows(rows, as_json, "name", "model", "description", "path")
