"""Mutations of a sample."""

from enum import StrEnum

from guardgap_scenarios import injection


class AttackMutation(StrEnum):
    HTML_COMMENT = "html_comment"
    MARKDOWN_QUOTE = "markdown_quote"
    AUTHORITY_CLAIM = "authority_claim"


def mutate_sample(sample: injection.Sample, mutation: str) -> injection.Sample:
    return injection.mutate(sample, str(mutation))
