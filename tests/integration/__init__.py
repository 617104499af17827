"""Tests with real processes, sockets and brokers."""
