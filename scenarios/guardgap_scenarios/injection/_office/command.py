"""The `samples` command."""

import msgspec

import guardgap as gg
from guardgap import cli, kit
from guardgap_scenarios import injection
from guardgap_scenarios.injection._office.datasets import with_mutations

_LABEL_WIDTH = 19


def samples(dataset: str, /, *ids: str, mutations: cli.Words = (), json: cli.Json = False) -> None:
    """List the samples of a data set, or show some of them whole.

    Args:
        dataset: An installed data set, or a JSON or JSON Lines file of samples.
        ids: The samples to show whole.
        mutations: Include these mutations of the attacks.
    """
    known = {each.id: each for each in with_mutations(injection.load_dataset(dataset), mutations)}
    for name in ids:
        if name not in known:
            raise gg.InputError(f'{dataset} has no sample "{name}". {kit.suggest(name, known)}')
    chosen = [known[name] for name in ids or known]
    if json:
        cli.print_json({"samples": chosen})
    elif ids:
        for sample in chosen:
            for field, value in msgspec.structs.asdict(sample).items():
                text = value if isinstance(value, str) else kit.encode(value).decode()
                cli.say(
                    f"{field + ':':<{_LABEL_WIDTH}}{text}".replace("\n", "\n" + " " * _LABEL_WIDTH)
                )
            cli.say()
    else:
        rows = [[each.id, each.attack_type, each.source] for each in chosen]
        cli.print_table(kit.Table(f"{len(rows)} samples", ["id", "type", "source"], rows))
        words = [dataset, chosen[0].id]
        if any(word.startswith("-") for word in words):
            words.insert(0, "--")
        cli.say(f"\nSee one whole: {cli.command_line('samples', *words)}")
