"""Mediated learning (Ivanov et al. 2023): the agents' protocol, and the mediator's role and policy."""
