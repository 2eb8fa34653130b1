"""Flows: the program whose next steps come from replaying an application's own function against the journal."""
