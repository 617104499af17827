"""What the orchestrator and the roles share: settings, frames, transports and the traffic meter."""
