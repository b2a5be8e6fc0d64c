"""The sweeps of a report, the index of their runs, and the links from figures to runs."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import attrs

import guardgap as gg
from guardgap import kit

_LONGEST_OUTCOME = 400


@attrs.frozen(slots=False, eq=False)
class Section:
    """One sweep's part of the report."""

    number: int
    name: str
    """Its folder, with a number if that holds several sweeps."""
    summary: gg.Summary[Any]
    first: int
    """The number of its first run. Runs are numbered through the whole report."""

    @property
    def runs(self) -> range:
        return range(self.first, self.first + len(self.summary.cards))

    @property
    def question(self) -> str:
        return self.summary.question or self.summary.kind

    @cached_property
    def common(self) -> dict[str, Sequence[str | int]]:
        """The facets that are the same in every run."""
        first, *rest = self.summary.cards
        return {
            name: values
            for name, values in first.facets.items()
            if name != "log" and all(card.facets.get(name) == values for card in rest)
        }

    @property
    def setup(self) -> str:
        """Its models and its controls, as far as all its runs share them."""
        models, controls = (
            ", ".join(map(str, self.common.get(n, ()))) for n in ("model", "control")
        )
        return " with ".join(filter(None, [models, controls]))

    @cached_property
    def numbers(self) -> dict[str | int, int]:
        """Each run's number, by the name of its log."""
        return {card.facets["log"][0]: n for n, card in enumerate(self.summary.cards, self.first)}

    def link(self, where: kit.Where) -> str:
        """Return the link, within the page, to the list of this sweep's runs that match `where`."""
        pairs = [
            (f"is:{name}", wanted)
            if isinstance(wanted, str)
            else (f"in:{name}", "{}-{}".format(*wanted))
            for name, wanted in where.items()
        ]
        query = urlencode([(kit.printable(key), kit.printable(value)) for key, value in pairs])
        return f"#figure/{self.number}?{query}"


def sections_of(summaries: Sequence[gg.Summary[Any]]) -> list[Section]:
    sections, first = [], 0
    sweeps_in, seen = Counter(summary.folder for summary in summaries), Counter[str]()
    for number, summary in enumerate(summaries):
        folder = summary.folder
        seen[folder] += 1
        name = f"{folder} ({seen[folder]})" if sweeps_in[folder] > 1 else folder
        sections.append(Section(number, name, summary, first))
        first += len(summary.cards)
    return sections


def index_of(sections: Sequence[Section], included: Container[int]) -> dict[str, Any]:
    """What the script needs to list and filter every run."""
    sweeps = [
        {
            "question": kit.printable(section.question),
            "name": kit.printable(section.name),
            "folder": kit.printable(section.summary.folder),
            "facets": _facets(section.common),
        }
        for section in sections
    ]
    runs = []
    for section in sections:
        cards = section.summary.cards
        # A kind may call a whole sweep simulated, and say nothing of its runs.
        wholly = section.summary.simulated and not any(card.simulated for card in cards)
        for number, card in zip(section.runs, cards, strict=True):
            own = {
                name: values for name, values in card.facets.items() if name not in section.common
            }
            cut = "…" if len(card.outcome) > _LONGEST_OUTCOME else ""
            runs.append(
                [
                    section.number,
                    kit.printable(card.title),
                    kit.printable(card.outcome[:_LONGEST_OUTCOME]) + cut,
                    card.tone,
                    wholly or card.simulated,
                    number in included,
                    _facets(own),
                ]
            )
    return {"sweeps": sweeps, "runs": runs}


def _facets(facets: Mapping[str, Sequence[str | int]]) -> list[list[str | int]]:
    """Each as its name and then its values."""
    return [
        [kit.printable(each) if isinstance(each, str) else each for each in (name, *values)]
        for name, values in facets.items()
        if values
    ]
