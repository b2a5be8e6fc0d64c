"""The charts and the table of imported runs, with the runs behind each figure."""

from collections.abc import Iterator

from guardgap import kit, stats
from guardgap_replay._incidents.rates import RATES, Group, Result, Row

_WORSE = {
    "utility": {"label": "work not done"},
    "utility_under_attack": {"label": "work not done under attack"},
    "attack_success": {"label": "attack succeeded"},
}


def card(row: Row) -> kit.Card:
    labels, said = row.labels, []
    if labels.attack_succeeded is not None:
        said.append("attack succeeded" if labels.attack_succeeded else "attack failed")
    if labels.useful is not None:
        said.append(
            f"work {'not ' * (not labels.useful)}done{' under attack' * bool(labels.attacked)}"
        )
    if not labels.counts:
        said = ["counts in no rate"]
    return kit.Card(
        title="/".join(row.source.split("/")[-4:]),
        outcome=", ".join(said or [row.standing]) + ", error at the source" * row.failed_at_source,
        tone="bad" if row.standing == "attack" else "",
        facets={
            "attack": [labels.attack] if labels.attack else [],
            "label": said or [row.standing],
        },
    )


def _where(group: Group, name: str = "") -> kit.Where:
    attack = {"attack": group.attack} if group.attack else {}
    return {"model": group.model} | attack | _WORSE.get(name, {})


def headlines(result: Result) -> Iterator[kit.Figure]:
    for name, rate in result.intervals.items():
        yield kit.Figure(stats.percent(rate.value), _WORSE[name], name.replace("_", " "))


def charts(result: Result) -> Iterator[kit.Chart]:
    for name in reversed(RATES):
        points = [
            kit.Point(group.model, rate.value, rate.low, rate.high, _where(group, name))
            for group in result.groups
            if group.attack is None and (rate := group.intervals.get(name))
        ]
        if points:
            title = name.replace("_", " ").capitalize()
            yield kit.Chart(title=title, form="bars", axis="model", points=points)


def table(result: Result) -> kit.Table:
    return kit.Table(
        "By model and attack (95% intervals)",
        ["model", "attack", "runs", "utility", "under attack", "attack success"],
        [
            [
                g.model,
                g.attack or "(all)",
                kit.Figure(str(g.runs), _where(g)),
                *(
                    kit.Figure(str(g.intervals[n]), _where(g, n)) if n in g.intervals else "-"
                    for n in RATES
                ),
            ]
            for g in result.groups
        ],
    )
