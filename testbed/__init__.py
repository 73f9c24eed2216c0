"""A real Ray cluster on one machine, whose nodes can be killed, cut off, drained and added."""

from testbed.clusters import Cluster, cluster
from testbed.node import Node
from testbed.s3 import S3

__all__ = ["S3", "Cluster", "Node", "cluster"]
