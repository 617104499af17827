"""A role's rounds with its peers: who is heard, what is lost, and what is counted."""
