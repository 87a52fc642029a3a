"""Plans with OpenStack Swift's ring builder, and prints its lists and times as JSON.

Usage: swift_ring.py PART_POWER CONSUMERS. A partition stands for a producer.
"""

import copy
import json
import sys
import time

from swift.common.ring import RingBuilder

REPLICAS = 3
RUNS = 3


def add_device(builder: RingBuilder, number: int) -> None:
    address = f"10.0.{number // 256}.{number % 256}"
    place = {"region": 1, "zone": 1, "ip": address, "port": 6200, "device": "d"}
    builder.add_dev({"id": number, "weight": 1, **place})


def rebalance(start: RingBuilder) -> tuple[RingBuilder, dict[str, object]]:
    times = []
    for _ in range(RUNS):
        builder = copy.deepcopy(start)
        began = time.perf_counter()
        builder.rebalance(seed=1)
        times.append(time.perf_counter() - began)
    ring = builder.get_ring()._replica2part2dev_id
    lists = [list(devices) for devices in zip(*ring, strict=True)]
    return builder, {"seconds": min(times), "lists": lists}


def main() -> None:
    part_power, consumers = map(int, sys.argv[1:])
    empty = RingBuilder(part_power, REPLICAS, min_part_hours=0)
    for number in range(consumers):
        add_device(empty, number)
    built, fresh = rebalance(empty)
    smaller, larger = copy.deepcopy(built), copy.deepcopy(built)
    smaller.remove_dev(0)
    add_device(larger, consumers)
    json.dump([fresh, rebalance(smaller)[1], rebalance(larger)[1]], sys.stdout)


main()
