"""`quidpro overhead`: how traffic and round times grow with the number of agents."""
