"""Keeps a Ray cluster of two nodes until its input ends. A line kills the second node, or brings it back."""

import json
import socket
import sys

CPUS = 2


def main(scratch):
    # Ray calls out even with its statistics off, so it must have nowhere to call.
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        head = cluster.add_node(num_cpus=CPUS, include_dashboard=False, temp_dir=scratch)
        other = None
        while True:
            other = (
                cluster.remove_node(other, allow_graceful=False) if other else cluster.add_node(num_cpus=CPUS)
            )
            nodes = [node.node_id for node in (head, other) if node]
            print("cluster", json.dumps({"address": cluster.address, "nodes": nodes}), flush=True)
            if not sys.stdin.readline():
                return
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
