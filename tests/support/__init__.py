"""Helpers, games and plugins that several tests share."""
