"""The agent loop: the program that asks a model, and runs the calls of its reply."""
