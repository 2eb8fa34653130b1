import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field, SecretStr

from jazz_workers.config.canonical_json import canonical


class Order(BaseModel):
    tags: set[str] = Field(default=set(), alias="labels")
    note: str = Field(default="", exclude=True)
    card: SecretStr | None = None


@dataclass
class Basket:
    orders: list[Order]


def test_sets_are_sorted_wherever_they_are():
    letters = list("abcdefghijklmnop")
    written = json.loads(canonical({"bare": set(letters), "deep": Basket([Order(labels=set(letters))])}))
    assert written["bare"] == written["deep"]["orders"][0]["labels"] == letters


@pytest.mark.parametrize(
    ("order", "said"), [(Order(card="4111"), "secret"), (Order(note="fragile"), "note is excluded")]
)
def test_what_json_would_lose_is_refused(order, said):
    with pytest.raises(ValueError, match=said):
        canonical({"basket": Basket([order])})
