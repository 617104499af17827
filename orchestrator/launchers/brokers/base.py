"""A run's MQTT broker, as the orchestrator sees it."""

# What `BrokerConnection` needs in order to connect. It reaches the workers on their control streams.
Access = dict[str, str]


class Broker:
    """One that something else keeps running. A run without MQTT has one with an empty access."""

    def __init__(self, access: Access) -> None:
        self._access = access

    async def access(self) -> Access:
        """How the workers connect in the next attempt."""
        return self._access

    def loss(self) -> str | None:
        """What has become of a broker that the next `access` will replace."""
        return None

    def close(self) -> None:
        """Ends what `access` has started."""
