"""The HTTP service. `supervisor` listens, and each `worker` process answers."""
