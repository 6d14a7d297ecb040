"""Two-colours a signed graph by greedy additive edge contraction: the clearest evidence is believed first."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

Link = tuple[int, int, float]
"""Two nodes, and the evidence that they have the same colour. It is negative if they differ."""
Cluster = tuple[set[int], set[int]]
"""The nodes of one colour, and those of the other."""


def two_colour(nodes: Iterable[int], links: Iterable[Link], min_evidence: float) -> list[Cluster]:
    """Merge clusters while the net evidence between two reaches the minimum. Each node starts as a cluster."""
    clusters: dict[int, Cluster] = {node: ({node}, set()) for node in nodes}
    net: dict[int, dict[int, float]] = {node: defaultdict(float) for node in clusters}
    for a, b, evidence in links:
        net[a][b] = net[b][a] = net[a][b] + evidence
    queue = [(-abs(evidence), a, b) for a in net for b, evidence in net[a].items() if a < b]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= min_evidence:
        strength, a, b = heapq.heappop(queue)
        if a not in net or b not in net or abs(net[a][b]) != -strength:
            continue  # A merge has outdated this entry.
        kept, merged = (a, b) if len(net[a]) >= len(net[b]) else (b, a)
        sign = 1 if net[kept].pop(merged) > 0 else -1
        for colour, added in zip(clusters[kept], clusters.pop(merged)[::sign], strict=True):
            colour |= added
        for other, evidence in net.pop(merged).items():
            if other != kept:
                del net[other][merged]
                net[kept][other] = net[other][kept] = net[kept][other] + sign * evidence
                heapq.heappush(queue, (-abs(net[kept][other]), kept, other))
    return list(clusters.values())
