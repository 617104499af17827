"""The agent: its loop, the protocols that it speaks and the learners that train it."""
