"""A stand-in for the package of this name, so that the tests need neither PyTorch nor a model."""

import re

TOPICS = ["parcel|package|shipment", "refund|money"]


class Array:
    def __init__(self, rows: list[list[float]]) -> None:
        self.rows = rows

    def tolist(self) -> list[list[float]]:
        return self.rows


class SentenceTransformer:
    def __init__(self, name: str) -> None:
        if name != "all-MiniLM-L6-v2":
            raise OSError("no such model")

    def encode(self, texts: list[str], normalize_embeddings: bool) -> Array:
        """A vector has a dimension for each topic, and one for all other texts."""
        found = [[bool(re.search(topic, text)) for topic in TOPICS] for text in texts]
        return Array([[*map(float, topics), float(not any(topics))] for topics in found])
