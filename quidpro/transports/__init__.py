"""What carries frames. The roles above are the same for all of them."""

from quidpro.plugins.catalogue import Entry

TRANSPORTS = {
    "grpc": Entry("quidpro.transports.grpc:GrpcTransport", "a process per role, and a stream per link"),
    "mqtt": Entry("quidpro.transports.mqtt:MqttTransport", "a process per role, and a broker between them"),
    "memory": Entry("quidpro.transports.memory:MemoryTransport", "all roles in one process per core"),
}
