"""What a user asks for: a run, a sweep, an evaluation, a check, or a measurement of overhead."""
