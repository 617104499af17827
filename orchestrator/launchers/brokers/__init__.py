"""The MQTT broker of a run."""
