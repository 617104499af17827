"""What crosses a connection: frames and their bytes, channels, credentials and heartbeats."""
