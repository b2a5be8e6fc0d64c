"""The parts from which a kind of run, a model provider or a tool for logs is built."""

from guardgap._agent import Agent, holds_unparsed_call
from guardgap._controls import Gate
from guardgap._controls.file import Controls, load_controls
from guardgap._effects import Divergence, Live, RecordedThenLive, Source, StandIn, Strict
from guardgap._encoding import digest, encode, plain
from guardgap._errors import RunError
from guardgap._files import read_text
from guardgap._kind import Kind, execute
from guardgap._log import Chain, StrPath, find_logs
from guardgap._models import Hint, Lure, Message, Prompt
from guardgap._run import Process, Run, stream
from guardgap._summary import Check, Curve, Evidence, Finding, Point, Table
from guardgap._sweep.folder import new_folder, read_manifest
from guardgap._sweep.plan import Plan, Use, use
from guardgap._toolbox import Toolbox
from guardgap._tools import ToolSchema

__all__ = [
    "Agent",
    "Chain",
    "Check",
    "Controls",
    "Curve",
    "Divergence",
    "Evidence",
    "Finding",
    "Gate",
    "Hint",
    "Kind",
    "Live",
    "Lure",
    "Message",
    "Plan",
    "Point",
    "Process",
    "Prompt",
    "RecordedThenLive",
    "Run",
    "RunError",
    "Source",
    "StandIn",
    "StrPath",
    "Strict",
    "Table",
    "ToolSchema",
    "Toolbox",
    "Use",
    "digest",
    "encode",
    "execute",
    "find_logs",
    "holds_unparsed_call",
    "load_controls",
    "new_folder",
    "plain",
    "read_manifest",
    "read_text",
    "stream",
    "use",
]
