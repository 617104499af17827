"""Reads traces, and draws them."""
