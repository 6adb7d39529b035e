"""Asks for a provider's key, which then stays in memory until the app and its runs have ended."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from rsitax_tui.backbones.catalog import (
    describe_backbone,
    find_preset,
    has_key,
    key_recipient,
    key_variable,
    missing_key,
)
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.secrets import hold_keys, pasted_keys
from rsitax_tui.core.settings import load_settings
from rsitax_tui.engine.jobs import Job, Resume, RunOrder, Start
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ui.dialogs import Field, FormDialog

KEPT_IN_MEMORY = "It is kept in memory only, until the app and its runs have ended."


@dataclass(frozen=True)
class Recipient:
    """A model, and the address at which it is reached if that is not its provider's."""

    model: str
    api_base: str | None

    @classmethod
    def of(cls, backbone: str, api_base: str | None) -> "Recipient":
        # Imported here, since the first frame does not need it.
        from rsitax_tui.backbones.endpoints import full_id

        preset = find_preset(backbone, load_settings())[1]
        model = preset.model
        # A preset may leave out the provider, under which a run looks for the key.
        with contextlib.suppress(InputError):
            model = full_id(model, [])
        return cls(model, api_base or preset.api_base)

    @property
    def name(self) -> str:
        return key_recipient(self.model, self.api_base)

    @property
    def needs_key(self) -> bool:
        return bool(missing_key(self.model, self.api_base))

    def may_need_key(self, typed_address: str | None) -> bool:
        """Only the user knows whether a server of their own wants one, and which.

        An address outlives the key that was pasted for it, and the provider's must not stand in unasked.
        """
        if not self.api_base or self.name in pasted_keys():
            return False
        return bool(typed_address) or not has_key(self.model, self.api_base)

    def field(self) -> Field:
        if pasted_keys().get(self.name):
            unset = "the one that you pasted"
        elif has_key(self.model, self.api_base):
            unset = f"the one in {key_variable(self.model)}"
        else:
            unset = "paste it here" if self.needs_key else "if the server needs one"
        return Field("key", "key", help=KEPT_IN_MEMORY, placeholder=unset, secret=True)

    def hold(self, key: str) -> None:
        """An empty one changes no key. Raises InputError."""
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise InputError("That holds a character that no key has. Copy the key again.")
        hold_keys({self.name: key or pasted_keys().get(self.name, "")})

    def require(self, key: str) -> None:
        if self.needs_key and not key:
            raise InputError("Paste a key, or press escape.")
        self.hold(key)


def key_form(job: Job, *, own_servers: bool) -> FormDialog[bool] | None:
    """For the first model that lacks a key, if any. With `own_servers`, also for a new run's server."""
    lacking = (
        each
        for order in job.runs
        for each in _recipients(order)
        if each.needs_key
        or (own_servers and isinstance(order, Start) and each.may_need_key(order.spec.api_base))
    )
    if not (recipient := next(lacking, None)):
        return None

    def accept(values: dict[str, str]) -> bool:
        recipient.require(values["key"])
        return True

    variable = key_variable(recipient.model)
    text = f"To skip this step, set {variable} before you open the app." if variable else ""
    if recipient.api_base:
        is_set = has_key(recipient.model, recipient.api_base)
        text = f"Left empty, your key in {variable} is sent to this server." if is_set else ""
    return FormDialog(f"Your key for {recipient.name}", [recipient.field()], accept, text)


def _recipients(order: RunOrder) -> Iterator[Recipient]:
    """Raises InputError."""
    if isinstance(order, Start):
        spec, api_base = order.spec, order.spec.api_base
    else:
        run = open_run(order.path if isinstance(order, Resume) else order.parent)
        if isinstance(order, Resume) and run.status == "finished" and not order.redo_errors:
            return
        spec, api_base = run.spec, order.api_base or run.spec.api_base
    for name in filter(None, (spec.backbone, spec.update_backbone)):
        backbone = describe_backbone(name, load_settings(), api_base)
        if backbone.paid or not backbone.ready:
            yield Recipient.of(name, api_base)
