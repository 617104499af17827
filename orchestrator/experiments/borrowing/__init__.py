"""Takes trained agents from their runs, for a new run or an evaluation."""
