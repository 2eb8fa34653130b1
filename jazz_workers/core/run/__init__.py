"""The kernel: what every run has, whatever its program. That is claims, calls, approvals, children and endings."""
