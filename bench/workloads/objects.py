"""Work for the Python interpreter: objects, dictionaries, strings and sorting. Takes a number of rounds."""

import sys


class Node:
    """A binary search tree."""

    def __init__(self, key: int) -> None:
        self.key = key
        self.children: dict[bool, Node] = {}

    def insert(self, key: int) -> int:
        """Gives the new node's depth."""
        side = key < self.key
        if side in self.children:
            return 1 + self.children[side].insert(key)
        self.children[side] = Node(key)
        return 1


def one_round(seed: int) -> int:
    """Gives a checksum."""
    keys = [(seed + index) * 7919 % 10007 for index in range(1000)]
    root = Node(5000)
    depths = sum(root.insert(key) for key in keys)
    counts: dict[str, int] = {}
    for word in " ".join(f"w{key % 97:03d}" for key in keys).upper().split():
        counts[word] = counts.get(word, 0) + 1
    return depths + len(repr(sorted(counts.items(), key=lambda item: (-item[1], item[0]))))


print(sum(one_round(seed) for seed in range(int(sys.argv[1]))))
