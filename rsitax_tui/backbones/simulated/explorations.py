"""One harmless edit for each component, for when RRSI demands one that has not been tried."""

from rsitax_tui.backbones.simulated.edits import Edit, after_each_reply

EXPLORATIONS = (
    after_each_reply(
        "remember-commands",
        "memory",
        "A memory of the commands typed lets the harness warn the agent when it repeats itself.",
        'memory = self.__dict__.setdefault("memory", [])',
        "if actions.commands and actions.commands in memory:",
        '    actions.warnings.append("You have typed exactly this before.")',
        "memory.append(actions.commands)",
    ),
    Edit(
        "smaller-output-cap",
        "config",
        "No command here prints much, so a lower cap on output costs nothing and bounds the worst case.",
        "OUTPUT_BYTES, FEWEST_OUTPUT_BYTES = 30_000,",
        "OUTPUT_BYTES, FEWEST_OUTPUT_BYTES = 20_000,",
    ),
    after_each_reply(
        "warn-of-the-limit",
        "control_flow",
        "An agent that knows its turns are running out will finish what it has.",
        'if self.turns == self.task["max_turns"] - 5:',
        '    actions.warnings.append("Five turns are left.")',
    ),
    Edit(
        "trim-output",
        "output_plumbing",
        "Blanks at the end of the output tell the agent nothing.",
        "capped(warnings + output,",
        "capped(warnings + output.rstrip(),",
    ),
    Edit(
        "shorten-old-output",
        "context_mgmt",
        "Output that has been acted on can be kept in a shorter form.",
        'self.history += [said("user", self.prompt),',
        'self.history += [said("user", capped(self.prompt, 8000) if self.turns > 2 else self.prompt),',
    ),
    Edit(
        "accept-bash-tool",
        "client_tool",
        "Models often call a tool named bash, and answering it saves a turn.",
        '        elif name == "task_complete":\n',
        '        elif name == "bash":\n            add_commands(actions, arguments.get("command"))\n'
        '        elif name == "task_complete":\n',
    ),
    after_each_reply(
        "tips-by-command",
        "skill",
        "A tip that comes only with the command that needs it costs nothing elsewhere.",
        'playbook = {"sudo ": "Try it without sudo first.", "vim ": "Edit with a script, not an editor."}',
        "actions.warnings += [tip for word, tip in playbook.items() if word in str(actions.commands)]",
    ),
    after_each_reply(
        "second-opinion",
        "subagent",
        "After twenty turns, a fresh look may get the agent out of a rut.",
        "if self.turns == 20:",
        '    actions.warnings.append(self.aside([*self.history, said("user", "What is being overlooked?")]))',
    ),
)
