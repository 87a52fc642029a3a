"""The `hash` strategy as docs/strategies.md specifies it. Prints hash_vectors.json."""

import json
from collections import Counter
from fractions import Fraction

from xxhash import xxh3_64_intdigest

MASK = 2**64 - 1


def draw(producer, consumer):
    x = xxh3_64_intdigest(producer.encode(), seed=1)
    x ^= xxh3_64_intdigest(consumer.encode(), seed=2)
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def cost(drawn):
    zeros = 64 - (drawn | 1).bit_length()
    mantissa, fraction = (drawn | 1) << zeros, 0
    for _ in range(32):
        square = mantissa * mantissa
        bit = square >> 127
        fraction = 2 * fraction + bit
        mantissa = square >> (63 + bit)
    return (zeros + 1 << 32) - fraction


def assign(pool, producer):
    fanout = pool["fanout"]
    active = {id: c for id, c in pool["consumers"].items() if c.get("weight", 1) > 0}
    sizes = Counter(c.get("zone") for c in active.values()).values()
    limit = next(m for m in range(1, 257) if sum(min(m, s) for s in sizes) >= fanout)

    def order(id):
        drawn = draw(producer, id)
        thousandths = round(active[id].get("weight", 1) * 1000)
        return Fraction(cost(drawn), thousandths), -drawn, id.encode()

    chosen, per_zone = [], Counter()
    for id in sorted(active, key=order):
        zone = active[id].get("zone")
        if len(chosen) < fanout and per_zone[zone] < limit:
            chosen.append(id)
            per_zone[zone] += 1
    return ",".join(chosen)


def vector(fanout, count, weights=(), zones=""):
    consumers = {f"db-{n}": {} for n in range(count)}
    for n, consumer in enumerate(consumers.values()):
        if weights:
            consumer["weight"] = weights[n % len(weights)]
        if zones:
            consumer["zone"] = zones[n % len(zones)]
    pool = {"strategy": "hash", "fanout": fanout, "consumers": consumers}
    producers = [f"web-{n}" for n in range(37)] + ["7", "сервер-1", "x" * 253]
    return {"pool": pool, "lists": {p: assign(pool, p) for p in producers}}


vectors = [
    vector(3, 10),
    vector(1, 40, weights=(1, 2.5, 0.75, 0)),
    vector(3, 60, weights=(1, 2, 3, 4, 5), zones="aaabbcd"),
    vector(5, 9, zones="aaaaaaabb"),
    vector(4, 12, weights=(1000000, 0.001, 1), zones="ab"),
]
print("[\n" + ",\n".join(json.dumps(v, ensure_ascii=False) for v in vectors) + "\n]")
