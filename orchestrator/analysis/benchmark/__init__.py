"""The tables, plot and page of a benchmark."""
