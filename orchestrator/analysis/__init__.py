"""Turns run folders into tables, plots and reports."""
