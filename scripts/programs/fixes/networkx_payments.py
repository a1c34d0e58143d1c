"""Load n payments between accounts, and report on the groups that large payments link."""

import random
import sys
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site-packages"))
sys.path.insert(0, str(Path(__file__).parent / "pkg"))

import networkx as nx


def main(n: int) -> None:
    rng = random.Random(7)
    graph = nx.DiGraph()
    accounts = [f"AC{i:06d}" for i in range(n // 3)]
    for account in accounts:
        graph.add_node(account, active=rng.random() < 0.9)
    for _ in range(n):
        payer, payee = rng.sample(accounts, 2)
        graph.add_edge(payer, payee, amount=round(rng.lognormvariate(5, 1.5), 2))
    received = dict(graph.in_degree(weight="amount"))
    large = nx.subgraph_view(
        graph,
        filter_node=lambda it: graph.nodes[it]["active"],
        filter_edge=lambda payer, payee: graph[payer][payee]["amount"] > 600,
    )
    groups = [sorted(it) for it in nx.weakly_connected_components(large) if len(it) > 2]
    report = sorted((len(it), it[0], round(sum(received[account] for account in it))) for it in groups)
    print(len(report), zlib.crc32(repr(report).encode()))


main(int(sys.argv[-1]))
