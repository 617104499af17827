"""The environment server and its games."""
