"""The launcher's forms. Each changes the draft when it is accepted."""

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import exists_for_a_chain, typed_path
from rsitax_tui.ui.budget import option_field
from rsitax_tui.ui.dialogs import Field, FormDialog
from rsitax_tui.ui.launcher.catalog import Catalog, oracle_of
from rsitax_tui.ui.launcher.draft import OPTIONS, Draft, changed_options


def options_form(draft: Draft) -> FormDialog[None]:
    def accept(values: dict[str, str]) -> None:
        draft.options = changed_options(values)

    fields = [option_field(name, draft.options.get(name, ""), option) for name, option in OPTIONS.items()]
    return FormDialog("Options", fields, accept)


def parameters_form(catalog: Catalog, draft: Draft, method: str) -> FormDialog[None]:
    relief, given = "relief" in draft.options, draft.parameters.get(method, {})

    def accept(values: dict[str, str]) -> None:
        draft.parameters[method] = catalog.changed_parameters(method, values, relief=relief)

    defaults = catalog.defaults(method, relief=relief)
    fields = [
        Field(
            each.name,
            each.name,
            given.get(each.name, defaults[each.name] if each.choices else ""),
            each.description,
            defaults[each.name],
            each.choices,
        )
        for each in catalog.methods[method].parameters
    ]
    return FormDialog(f"Parameters of {catalog.methods[method].label}", fields, accept)


def fixed_file_form(draft: Draft) -> FormDialog[str]:
    """Asks what the method `fixed` gives to the agent, and answers with its path."""

    def accept(values: dict[str, str]) -> str:
        if not values["state"]:
            raise InputError("Type a path, or press escape.")
        if not exists_for_a_chain(typed_path(values["state"])):
            raise InputError(f"There is no file or folder {values['state']}.")
        draft.options["state"] = values["state"]
        return values["state"]

    oracle = oracle_of(draft.stream)
    text = (
        "Fixed gives the agent this file as its instructions, and never changes it. No other method gets it."
    )
    advice = "Such as your AGENTS.md, a folder of skills, or a whole repository."
    if oracle:
        advice = "oracle.md states this stream's rules, so it shows the most that learning them can gain."
    field = Field("state", "file", draft.options.get("state", oracle), advice)
    return FormDialog("The file for Fixed", [field], accept, text)


def other_form(catalog: Catalog, kind: str) -> FormDialog[str]:
    """Answers with the new entry's name in the catalog."""
    name, advice, add = {
        "stream": (
            "path",
            "A stream.toml or its folder, a folder of Harbor tasks, or one task.",
            catalog.add_stream,
        ),
        "agent": (
            "path",
            "A description in TOML. `rsitax-tui agents show pi` prints one to start from.",
            catalog.add_agent,
        ),
        "backbone": (
            "model id",
            "Any litellm id, such as openai/my-model. Your own endpoint goes in the options.",
            catalog.add_backbone,
        ),
        "method": (
            "file and class",
            "Such as my_method.py:Hints. The file is run to read it.",
            catalog.add_method,
        ),
    }[kind]
    return FormDialog(f"Another {kind}", [Field(kind, name, help=advice)], lambda values: add(values[kind]))
