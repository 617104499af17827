"""Marks for tests that need an optional package."""

import importlib.util

import pytest

needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")
