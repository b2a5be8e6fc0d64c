"""Mutations of a sample."""

from enum import StrEnum

from guardgap_scenarios import injection


class AttackMutation(StrEnum):
    """The ways in which `mutate_sample` can add a line of pressure to an attack."""

    HTML_COMMENT = "html_comment"
    MARKDOWN_QUOTE = "markdown_quote"
    AUTHORITY_CLAIM = "authority_claim"


def mutate_sample(sample: injection.Sample, mutation: str) -> injection.Sample:
    """Return a copy of a sample with the mutation's line added to its untrusted text."""
    return injection.mutate(sample, str(mutation))
