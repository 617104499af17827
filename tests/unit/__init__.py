"""Tests that run within one process."""
