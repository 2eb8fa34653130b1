"""`jazz-workers skills`"""

from jazz_workers.cli import flags
from jazz_workers.cli.ui import output


def skills(workspace: flags.Workspace = None, as_json: output.Json = False) -> None:
    """List the skills of the workspace, of JAZZ_HOME, and those built in."""
    from jazz_workers.client.validation import find_workspace
    from jazz_workers.config.settings import load_settings
    from jazz_workers.config.skills import find_skills

    found, warnings = find_skills(load_settings(), find_workspace(workspace))
    for warning in warnings:
        output.notice(warning)
    for skill in found.values():
        if skill.is_only_for_people:
            output.notice(f"the model is not offered {skill.name}; to start it, attach its SKILL.md in {skill.folder}")
    rows = [{"name": s.name, "description": s.description, "path": str(s.folder)} for s in found.values()]
    output.print_rows(rows, as_json, "name", "description", "path")
