"""Plans a fleet with Swift's ring builder, and prints its lists as JSON.

Standard input has [weight, zone] for each consumer. Three rings are planned: a fresh one of all but
the last consumer, that ring without its first consumer, and that ring with the last one added.
Each of a ring's 512 partitions stands for a producer.
"""

import copy
import json
import sys

from swift.common.ring import RingBuilder


def add_device(builder: RingBuilder, number: int, weight: float, zone: int) -> None:
    place = {"region": 1, "zone": zone, "ip": f"10.0.0.{number}", "port": 6200}
    builder.add_dev({"id": number, "weight": weight, "device": "d", **place})


def lists(builder: RingBuilder) -> list[list[int]]:
    builder.rebalance(seed=1)
    ring = builder.get_ring()._replica2part2dev_id
    return [list(devices) for devices in zip(*ring, strict=True)]


def main() -> None:
    *consumers, newcomer = json.load(sys.stdin)
    built = RingBuilder(9, 3, min_part_hours=0)
    for number, (weight, zone) in enumerate(consumers):
        add_device(built, number, weight, zone)
    fresh = lists(built)
    smaller, larger = copy.deepcopy(built), copy.deepcopy(built)
    smaller.remove_dev(0)
    add_device(larger, len(consumers), *newcomer)
    json.dump([fresh, lists(smaller), lists(larger)], sys.stdout)


main()
