"""What can be set about RRSI. The short names are those of its own configuration."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rsitax_tui.methods.toolkit.roles import RoleParameters

_RISE_PER_PASS = 0.25


class RRSIParameters(RoleParameters):
    rounds: int | None = Field(
        default=None,
        ge=1,
        description="T: rounds over which the edit budget falls. None: the chain's updates.",
    )
    trials: int = Field(default=1, ge=1, description="k: runs of each task in a validation. The original: 2.")
    candidates: int = Field(default=1, ge=1, description="m: candidates in a round. The original: 2.")
    b_min: int = Field(default=1, ge=1, description="Edit budget that the rounds fall to.")
    b_max: int = Field(default=4, ge=1, description="Edit budget of the first round.")
    delta: float = Field(default=0.017, ge=0, le=1, description="Change of score that counts as noise.")
    beta0: float = Field(default=0.1, ge=0, description="Relative rise in cost allowed for any real gain.")
    beta1: float | None = Field(
        default=None,
        ge=0,
        description="Further rise allowed per unit of score gained. None: 25% for each added pass.",
    )
    w_s: float = Field(default=0, ge=0, description="Weight of the score, within the noise band.")
    w_c: float = Field(default=15, ge=0, description="Weight of the cost, within the noise band.")
    w_n: float = Field(
        default=0.5, ge=0, description="Weight of a new structural component, within the band."
    )
    floor: Literal["incumbent", "best"] = Field(
        default="incumbent",
        description="S*: the score to stay near. The original: the best incumbent's ever.",
    )
    stall_window: int = Field(default=3, ge=1, description="w: rounds without a gain that make a stall.")
    m_draft: int = Field(default=1, ge=0, description="Candidates that must try a new component in a stall.")
    n_prune: int = Field(
        default=4, ge=0, description="Rounds without a gain before a component may be pruned."
    )
    repair_rounds: int = Field(default=5, ge=0, description="Repairs after the critic objects.")
    invalid_missing_frac: float = Field(
        default=0.2, ge=0, le=1, description="Share of ungraded runs above which a validation is invalid."
    )
    smoke_tasks: int = Field(default=2, ge=0, description="Newest support tasks in the smoke run.")
    analyst_turns: int = Field(default=30, ge=1, description="Turns of the analyst.")
    digests_at_once: int = Field(default=8, ge=1, description="Digests that the analyst may ask for at once.")
    digester_turns: int = Field(default=15, ge=1, description="Turns of each digester.")
    digester_output: int = Field(
        default=25_000, ge=200, description="Characters that a digester reads at once."
    )
    digest_characters: int = Field(default=6_000, ge=100, description="Most characters in a digest.")
    proposer_turns: int = Field(default=40, ge=1, description="Turns of the proposer, and of each repair.")
    file_changes: int = Field(
        default=80, ge=1, description="File changes of the proposer, and of each repair."
    )
    history_rows: int = Field(default=40, ge=0, description="Latest edits that the proposer is shown.")
    unmeasured_rows: int = Field(default=4, ge=0, description="Most of those that were never measured.")
    prediction_rows: int = Field(default=20, ge=0, description="Latest prediction results that it is shown.")
    critic_diff: int = Field(
        default=120_000, ge=1_000, description="Characters of a diff that the critic reads."
    )
    critic_tries: int = Field(default=3, ge=1, description="Unreadable verdicts that mean rejection.")
    stop_early: bool = Field(
        default=False, description="Relief: stop validating a candidate that cannot win."
    )

    def allowed_rise(self, gain: float, runs: int) -> float:
        """In cost, for a real gain over `runs` runs. Its makers' 44.5 is 25% a pass over their 178 runs."""
        return self.beta0 + (_RISE_PER_PASS * runs if self.beta1 is None else self.beta1) * gain

    @model_validator(mode="after")
    def _budget_falls(self) -> Self:
        if self.b_min > self.b_max:
            raise ValueError(f"b_min ({self.b_min}) must not exceed b_max ({self.b_max})")
        return self
