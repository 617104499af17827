"""`quidpro overhead`: how traffic and time grow with the number of agents."""
