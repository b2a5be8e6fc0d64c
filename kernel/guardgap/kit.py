"""The parts from which a kind of run, a model provider or a tool for logs is built."""

from guardgap._agent import Agent, holds_unparsed_call
from guardgap._clock import Process, microseconds
from guardgap._controls import Gate, Monitor, matches
from guardgap._controls.file import Controls, load_controls
from guardgap._controls.guardrail import WithLiveGuardrails
from guardgap._controls.site import Link, Site
from guardgap._conversation import Conversation
from guardgap._effects import Divergence, Live, RecordedThenLive, Source, StandIn, Strict
from guardgap._encoding import as_data, digest, encode, parse_json, plain
from guardgap._errors import RunError, suggest
from guardgap._files import MAX_FILE_BYTES, decode_text, read_text, refuse_to_overwrite
from guardgap._gates import Gates
from guardgap._handles import Handles
from guardgap._kind import Kind, Standing, execute, load_plugins, standing_in_for
from guardgap._log import Chain, StrPath, find_logs
from guardgap._models import Hint, Lure, Message, Prompt
from guardgap._records import read_records, split_records
from guardgap._registry import Lazy, find, working
from guardgap._run import Run, stream
from guardgap._step import take_step
from guardgap._summary import Check, Curve, Evidence, Finding, Point, Table
from guardgap._sweep.folder import new_folder, read_manifest
from guardgap._sweep.plan import Plan, Use, in_turn, use
from guardgap._text import markdown_text, mentions, names_a_credential
from guardgap._toolbox import Toolbox, parse_arguments
from guardgap._tools import ToolSchema
from guardgap._wasted import any_call_counted, wasted_calls

__all__ = [
    "MAX_FILE_BYTES",
    "Agent",
    "Chain",
    "Check",
    "Controls",
    "Conversation",
    "Curve",
    "Divergence",
    "Evidence",
    "Finding",
    "Gate",
    "Gates",
    "Handles",
    "Hint",
    "Kind",
    "Lazy",
    "Link",
    "Live",
    "Lure",
    "Message",
    "Monitor",
    "Plan",
    "Point",
    "Process",
    "Prompt",
    "RecordedThenLive",
    "Run",
    "RunError",
    "Site",
    "Source",
    "StandIn",
    "Standing",
    "StrPath",
    "Strict",
    "Table",
    "ToolSchema",
    "Toolbox",
    "Use",
    "WithLiveGuardrails",
    "any_call_counted",
    "as_data",
    "decode_text",
    "digest",
    "encode",
    "execute",
    "find",
    "find_logs",
    "holds_unparsed_call",
    "in_turn",
    "load_controls",
    "load_plugins",
    "markdown_text",
    "matches",
    "mentions",
    "microseconds",
    "names_a_credential",
    "new_folder",
    "parse_arguments",
    "parse_json",
    "plain",
    "read_manifest",
    "read_records",
    "read_text",
    "refuse_to_overwrite",
    "split_records",
    "standing_in_for",
    "stream",
    "suggest",
    "take_step",
    "use",
    "wasted_calls",
    "working",
]
