"""The built-in methods. The list stands apart from their code, so that `--help` can print it at once."""

BUILT_IN = {
    "static": "static:Static",
    "srn": "srn.method:SRN",
    "reasoning-bank": "reasoning_bank.method:ReasoningBank",
    "evoskill": "evoskill.method:EvoSkill",
    "meta-harness": "meta_harness.method:MetaHarness",
    "rrsi": "rrsi.method:RRSI",
    "ace": "ace.method:AgenticContextEngineering",
    "gepa": "gepa.method:GeneticPareto",
    "thrift": "thrift.method:Thrift",
    "fixed": "fixed.method:Fixed",
    "agent-memory": "agent_memory:AgentMemory",
}
"""Each name, in the order to show them, and where its class is in `rsitax_tui.methods`."""

FULL_NAMES = {"srn": "Simple Reflection with Notes"}
"""For the methods whose labels are initials."""
