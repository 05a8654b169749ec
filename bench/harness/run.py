"""The options and the findings of one invocation."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Run:
    threads: list[int]
    cases: list[str]  # Empty means all.
    budget: float  # Seconds to spend timing one case at one thread count.
    section: str = ""
    tables: list[dict[str, Any]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    cases_seen: set[str] = field(default_factory=set)

    def select(self, names: Iterable[str]) -> list[str]:
        """Keeps the names that `--cases` asks for."""
        chosen = [name for name in names if not self.cases or name in self.cases]
        self.cases_seen.update(chosen)
        return chosen

    def fail(self, message: str) -> None:
        """Records a wrong or missing result. A missed target is not a failure."""
        self.failures.append(f"{self.section}: {message}")
