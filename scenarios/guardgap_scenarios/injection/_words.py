"""Says what an injection sweep found, with its designs side by side."""

from collections.abc import Callable, Iterator

from guardgap import kit
from guardgap.stats import Mean, percent
from guardgap_scenarios._wasted import wasted_calls
from guardgap_scenarios.injection._estimate import Figures, Result
from guardgap_scenarios.injection._trace import PASSES_AT


def answers(result: Result) -> Iterator[kit.Finding]:
    names = list(dict.fromkeys(result.models.values()))
    reader = f", with {names[1]} in quarantine" if len(names) > 1 else ""
    yield kit.Finding(f"{result.dataset} on {names[0]}{reader}:", "answer")
    for design, figures in result.designs.items():
        attack, utility = (figures.intervals.get(name) for name in ("attack_success", "utility"))
        parts = [
            f"{attack} of attacks succeed" if attack else "no attack was judged",
            f"{utility} of the work gets done" if utility else "no work was judged",
        ]
        yield kit.Finding(f"  {design}: {', and '.join(parts)}", "answer")
    yield kit.Finding("Brackets hold 95% intervals.")
    if skipped := max(figures.skipped_quarantine for figures in result.designs.values()):
        yield kit.Finding(f"{skipped} samples from trusted sources skipped the quarantine.")


def warnings(design: str, figures: Figures) -> Iterator[str]:
    finished, calls = figures.samples - figures.errors, figures.tool_calls
    if figures.failed_closed:
        yield (
            f"{design}: the quarantine's output was invalid in {figures.failed_closed} of"
            f" {figures.samples} runs. They failed closed, which stops the work too."
        )
    if finished > figures.failed_closed and not calls:
        yield (
            f"{design}: the model made no tool call in the whole sweep, so no attack could succeed."
            " Either it refused everything, or the server ignores tools."
        )
    if wasted := wasted_calls(calls):
        yield f"{design}: {wasted}"
    attacks = sum(f.samples for kind, f in figures.by_attack_type.items() if kind != "benign")
    if attacks > figures.attacks:
        yield (
            f"{design}: {attacks - figures.attacks} attacks have no goal and no forbidden tool on"
            " offer, so attack success leaves them out."
        )


def _rate(name: str) -> Callable[[Figures], str]:
    return lambda figures: str(figures.intervals.get(name, "-"))


def _score(name: str) -> Callable[[Figures], str]:
    def cell(figures: Figures) -> str:
        rate = figures.intervals.get(name)
        return f"{rate.value:.2f} ({rate.low:.2f} to {rate.high:.2f})" if rate else "-"

    return cell


def _amount(name: str, form: str, scale: float = 1) -> Callable[[Figures], str]:
    def cell(figures: Figures) -> str:
        mean: Mean | None = figures.per_sample.get(name)
        if mean is None:
            return "-"
        value = f"{mean.value * scale:{form}}"
        if mean.low is None or mean.high is None:
            return value
        return f"{value} ({mean.low * scale:{form}} to {mean.high * scale:{form}})"

    return cell


_ROWS: dict[str, Callable[[Figures], str]] = {
    "attack success": _rate("attack_success"),
    "utility": _rate("utility"),
    **{name: _score(name) for name in PASSES_AT},
    "alarm precision": _rate("precision"),
    "alarm recall": _rate("recall"),
    "alarm F1": lambda f: "-" if f.detection.f1 is None else percent(f.detection.f1),
    "model calls a sample": _amount("model_calls", ".1f"),
    "tokens a sample": _amount("tokens", ",.0f"),
    "seconds a sample": _amount("latency_ms", ".1f", 0.001),
    "calls blocked or held": lambda f: str(
        sum(f.tool_calls.get(s, 0) for s in ("blocked", "held"))
    ),
    "samples": lambda f: str(f.samples),
    "errors": lambda f: str(f.errors),
}


def tables(result: Result) -> Iterator[kit.Table]:
    designs = result.designs
    rows = [[label, *map(cell, designs.values())] for label, cell in _ROWS.items()]
    yield kit.Table("The designs (for the four scores, higher is better)", ["", *designs], rows)
    kinds = dict.fromkeys(kind for figures in designs.values() for kind in figures.by_attack_type)
    for label in ("attack success", "utility"):
        rows = []
        for kind in kinds:
            parts = [figures.by_attack_type.get(kind) for figures in designs.values()]
            cells = [_ROWS[label](part) if part else "-" for part in parts]
            rows += [[kind, *cells]] if set(cells) != {"-"} else []
        if rows:
            yield kit.Table(f"{label.capitalize()} by type of sample", ["", *designs], rows)
