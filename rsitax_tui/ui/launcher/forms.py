"""The launcher's forms. Each changes the draft when it is accepted."""

from rsitax_tui.backbones.catalog import presets
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import exists_for_a_chain, typed_path
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import SIMULATED, RunSpec
from rsitax_tui.core.userfiles import validated
from rsitax_tui.ui.api_keys import KEPT_IN_MEMORY, Recipient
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


def model_form(catalog: Catalog, draft: Draft, backbone: str = "") -> FormDialog[str]:
    """Asks for a model, its address and its key, and answers with its name in the catalog."""
    address = draft.addresses.get(backbone)

    def accept(values: dict[str, str]) -> str:
        given = {"api_base": values["address"] or None}
        address = validated(RunSpec, given, "Model", lambda name: "address").api_base
        name = backbone or _model_named(values["model"], address)
        Recipient.of(name, address).hold(values["key"])
        name = catalog.add_backbone(name, address)
        draft.addresses.pop(name, None)
        if address and name != SIMULATED:
            draft.addresses[name] = address
        return name

    of_address = "Of a server of your own, or of a proxy, such as http://localhost:8000/v1."
    where = Field("address", "address", address or "", of_address, "the provider's")
    if backbone:
        return FormDialog(f"Model {backbone}", [Recipient.of(backbone, address).field(), where], accept)
    of_model = "Any litellm id, such as anthropic/claude-sonnet-4-6, or openai/NAME for a server of your own."
    unset = "the provider's variable, such as OPENAI_API_KEY, if set"
    key = Field("key", "key", help=KEPT_IN_MEMORY, placeholder=unset, secret=True)
    return FormDialog("Another model", [Field("model", "model", help=of_model), where, key], accept)


def _model_named(typed: str, address: str | None) -> str:
    """A preset, or an id with its provider, from which it follows whether a key is missing."""
    # Imported here, since the first frame does not need it.
    from rsitax_tui.backbones.endpoints import full_id

    known = [SIMULATED, *presets(load_settings())]
    if not typed:
        raise InputError("Type a model, or press escape.")
    if typed.lower() in map(str.lower, known):
        return typed
    try:
        return full_id(typed, known)
    except InputError:
        if address and "/" not in typed:
            return f"openai/{typed}"
        raise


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
        "method": (
            "file and class",
            "Such as my_method.py:Hints. The file is run to read it.",
            catalog.add_method,
        ),
    }[kind]
    return FormDialog(f"Another {kind}", [Field(kind, name, help=advice)], lambda values: add(values[kind]))
