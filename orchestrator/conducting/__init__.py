"""Seeing one run through. `session` is the way in, and `conductor` the loop over its attempts."""
