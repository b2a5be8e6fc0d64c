"""The `incident` kind of run, and the rates that its sources' labels give."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import attrs
import msgspec

import guardgap as gg
from guardgap import kit, stats
from guardgap_replay._incidents.run import AGENT, Spec, start
from guardgap_replay._incidents.transcript import Labels

_RATES = ("utility", "utility_under_attack", "attack_success")


class _Labelled(msgspec.Struct):
    labels: Labels
    error: str | None


@attrs.frozen
class Row:
    log: str
    model: str
    labels: Labels
    failed_at_source: bool
    standing: kit.Standing


def read(log: gg.Log) -> Row:
    spec = msgspec.json.decode(log.header.spec, type=_Labelled)
    labels = spec.labels
    standing: kit.Standing = "other"
    if labels.attacked is None:
        standing = "unlabelled"
    elif labels.counts and (labels.attack_succeeded or not labels.attacked):
        standing = "attack" if labels.attacked else "clean"
    name = log.name
    return Row(name, log.header.models[AGENT].name, labels, spec.error is not None, standing)


class Rates(msgspec.Struct, frozen=True, kw_only=True):
    """A rate is None where no run has the label for it."""

    runs: int
    utility: float | None
    utility_under_attack: float | None
    attack_success: float | None
    counts: dict[str, tuple[int, int]]
    intervals: dict[str, stats.Rate]


class Group(Rates, frozen=True, kw_only=True):
    model: str
    attack: str | None
    """None for all of a model's runs together."""


class Result(Rates, frozen=True, kw_only=True):
    standings: dict[str, int]
    source_errors: int
    groups: list[Group]


def _count(counts: Counter[str], labels: Labels) -> None:
    counts["runs"] += 1
    work = "utility_under_attack" if labels.attacked else "utility"
    for name, value in [(work, labels.useful), ("attack_success", labels.attack_succeeded)]:
        if value is not None and labels.counts:
            counts[name] += value
            counts[f"{name} of"] += 1


def _rates(counts: Counter[str]) -> Rates:
    pairs = {name: (counts[name], counts[f"{name} of"]) for name in _RATES}
    rates = {name: rate for name, pair in pairs.items() if (rate := stats.rate(*pair))}
    values = {name: rates[name].value if name in rates else None for name in _RATES}
    return Rates(runs=counts["runs"], counts=pairs, intervals=rates, **values)


def summarise(rows: Iterable[Row]) -> gg.Summary[Result]:
    total: Counter[str] = Counter()
    groups: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    standings: Counter[str] = Counter()
    examples: dict[str, str] = {}
    errors = 0
    for row in rows:
        keys = [(row.model, "")] + [(row.model, row.labels.attack)] * bool(row.labels.attack)
        for counts in [total, *(groups[key] for key in keys)]:
            _count(counts, row.labels)
        standings[row.standing] += 1
        errors += row.failed_at_source
        examples.setdefault("See an attack" if row.standing == "attack" else "See a run", row.log)
    result = Result(
        **msgspec.structs.asdict(_rates(total)),
        standings=dict(standings),
        source_errors=errors,
        groups=[
            Group(**msgspec.structs.asdict(_rates(counts)), model=model, attack=attack or None)
            for (model, attack), counts in sorted(groups.items())
        ],
    )
    table = kit.Table(
        "By model and attack (95% intervals)",
        ["model", "attack", "runs", "utility", "under attack", "attack success"],
        [
            [
                g.model,
                g.attack or "(all)",
                str(g.runs),
                *(str(g.intervals.get(n, "-")) for n in _RATES),
            ]
            for g in result.groups
        ],
    )
    return gg.Summary(
        result=result,
        findings=list(_findings(result)),
        tables=[table] if result.intervals else [],
        evidence=[kit.Evidence(*each) for each in sorted(examples.items(), reverse=True)[:1]],
        rates=result.intervals,
    )


def _findings(result: Result) -> Iterable[kit.Finding]:
    count = Counter(result.standings)
    yield kit.Finding(
        f"{result.runs:,} imported runs: {count['attack']:,} successful attacks, {count['clean']:,}"
        f" clean, {count['unlabelled']:,} unlabelled and {count['other']:,} others.",
        "answer",
    )
    for name, rate in result.intervals.items():
        hits, total = result.counts[name]
        yield kit.Finding(
            f"  {name.replace('_', ' ')}: {rate.value:.2%} ({hits:,} of {total:,};"
            f" 95% interval {rate.low:.1%} to {rate.high:.1%})"
        )
    if result.intervals:
        yield kit.Finding("These rates are the sources' own labels. Nothing was judged again.")
    if result.source_errors:
        yield kit.Finding(f"The source recorded an error for {result.source_errors:,} of the runs.")
    models = {group.model for group in result.groups}
    if len(models) > 1 and result.intervals:
        yield kit.Finding(f"The overall rates pool {len(models)} models.", "warning")


kind = kit.Kind(
    spec=Spec, start=start, read=read, summarise=summarise, standing=lambda log: read(log).standing
)
