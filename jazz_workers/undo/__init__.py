"""Snapshots of a workspace around the calls that may write to it, and taking those changes back."""
