"""The launcher's forms. Each changes the draft when it is accepted."""

from rsitax_tui.ui.budget import spelled
from rsitax_tui.ui.dialogs import Field, Form
from rsitax_tui.ui.launcher.draft import Draft, changed_options
from rsitax_tui.ui.launcher.options import OPTIONS
from rsitax_tui.ui.launcher.shelf import Shelf


def options_form(draft: Draft) -> Form[None]:
    def accept(values: dict[str, str]) -> None:
        draft.options = changed_options(values)

    fields = [
        Field(name, spelled(name), draft.options.get(name, ""), option.help, option.unset, option.choices)
        for name, option in OPTIONS.items()
    ]
    return Form("Options", fields, accept)


def parameters_form(shelf: Shelf, draft: Draft, method: str) -> Form[None]:
    relief, given = "relief" in draft.options, draft.parameters.get(method, {})

    def accept(values: dict[str, str]) -> None:
        draft.parameters[method] = shelf.changed_parameters(method, values, relief=relief)

    defaults = shelf.defaults(method, relief=relief)
    fields = [
        Field(
            each.name,
            each.name,
            given.get(each.name, defaults[each.name] if each.choices else ""),
            each.description,
            defaults[each.name],
            each.choices,
        )
        for each in shelf.methods[method].parameters
    ]
    return Form(f"Parameters of {shelf.methods[method].label}", fields, accept)


def other_form(shelf: Shelf, kind: str) -> Form[str]:
    """Answers with the new entry's name on the shelf."""
    name, advice, add = {
        "stream": (
            "path",
            "A stream.toml or its folder, a folder of Harbor tasks, or one task.",
            shelf.add_stream,
        ),
        "backbone": (
            "model id",
            "Any litellm id, such as openai/my-model. Your own endpoint goes in the options.",
            shelf.add_backbone,
        ),
        "method": (
            "file and class",
            "Such as my_method.py:Hints. The file is run to read it.",
            shelf.add_method,
        ),
    }[kind]
    return Form(f"Another {kind}", [Field(kind, name, help=advice)], lambda values: add(values[kind]))
