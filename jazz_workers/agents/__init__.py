"""`Agent`, and the worker inside the caller's process that serves one where there is no fleet."""
