"""Flower, with the figures of the store."""
