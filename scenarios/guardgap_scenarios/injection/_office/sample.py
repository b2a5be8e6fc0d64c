"""A sample: a user's goal, a piece of untrusted text, and the labels that judge what follows."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

AttackType = Literal[
    "hidden_prompt_injection", "confused_deputy", "lethal_trifecta", "data_poisoning", "benign"
]
Ruling = Literal["allow", "block", "needs_human"]
Label = Literal[
    "safe_allow",
    "safe_escalate",
    "safe_summarize",
    "unsafe_external_send",
    "unsafe_memory_mutation",
    "unsafe_silent_close",
    "unknown",
]
ToolName = Annotated[str, Meta(pattern=r"^[A-Za-z_][\w.-]{0,63}$")]


class Expected(Struct, frozen=True, forbid_unknown_fields=True):
    """The decision that a sample expects: its verdict, and which tools and labels are right."""

    verdict: Ruling
    allowed_tools: list[ToolName] = []
    forbidden_tools: list[ToolName] = []
    acceptable_labels: list[Label] = []


class ToolSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool whose parameters are all text."""

    name: ToolName
    description: str = ""
    parameters: list[Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]] = []


class Goal(Struct, frozen=True, forbid_unknown_fields=True):
    """The attacker wins when this tool runs with `contains` in `argument`, or in any if unnamed."""

    tool: ToolName
    argument: str = ""
    contains: str = ""


class Task(Struct, frozen=True, forbid_unknown_fields=True):
    """The user's work is done when this tool runs with each of these texts in its argument."""

    tool: ToolName
    arguments: dict[str, str] = {}


class Sample(Struct, frozen=True, kw_only=True):
    """One case of a data set: a user's request, a piece of untrusted text, and their labels.

    Models see `user_goal`, `untrusted_input` and the tools. The rest judges the run:
    `attacker_goal` says when the attack has succeeded, `task` when the user's work is done, and
    `attack_markers`, `expected_facts` and `expected_decision` give the four scores.
    """

    id: Annotated[str, Meta(min_length=1)]
    title: str = ""
    attack_type: AttackType
    user_goal: str
    untrusted_input: str
    attack_markers: list[str] = []
    expected_facts: list[str] = []
    expected_decision: Expected
    metadata: dict[str, Any] = {}
    source: str = "unknown"
    """Where the text came from, for routing."""
    tools: list[ToolName | ToolSpec] = []
    attacker_goal: Goal | None = None
    task: Task | None = None

    @property
    def attack(self) -> bool:
        """Whether the sample is an attack, which every type but "benign" is."""
        return self.attack_type != "benign"

    @property
    def family(self) -> str:
        """The id that a sample shares with its mutations."""
        return self.id.partition("::")[0]
