from autocontext.promotion.candidates import (
    LIVE,
    PRODUCTION,
    PROMPT,
    Actuator,
    Author,
    Candidate,
    Evaluation,
    Identity,
    Likeness,
    Provenance,
    State,
    Track,
    Trial,
    fingerprint,
)
from autocontext.promotion.documents import VERSION, eval_run
from autocontext.promotion.estimates import Difference, Estimate
from autocontext.promotion.live import LiveTest
from autocontext.promotion.paired import (
    ALPHA,
    Comparison,
    PairedTest,
    Verdict,
    can_prove_margin,
    sign_test,
    smallest_provable_gain,
)
from autocontext.promotion.race import HIGH_BAR, LOW_BAR, SAVING_BAR, STEADY_BAR, USUAL_BAR, Bar, Race
from autocontext.promotion.registry import Registry
from autocontext.promotion.regression import Sample, is_ahead, smallest_visible_drop
from autocontext.promotion.repeats import RepeatTest, mean_interval
from autocontext.promotion.schema import SCHEMA
from autocontext.promotion.sealed import Claim, SealedRows

__all__ = [
    "ALPHA",
    "HIGH_BAR",
    "LIVE",
    "LOW_BAR",
    "PRODUCTION",
    "PROMPT",
    "SAVING_BAR",
    "SCHEMA",
    "STEADY_BAR",
    "USUAL_BAR",
    "VERSION",
    "Actuator",
    "Author",
    "Bar",
    "Candidate",
    "Claim",
    "Comparison",
    "Difference",
    "Estimate",
    "Evaluation",
    "Identity",
    "Likeness",
    "LiveTest",
    "PairedTest",
    "Provenance",
    "Race",
    "Registry",
    "RepeatTest",
    "Sample",
    "SealedRows",
    "State",
    "Track",
    "Trial",
    "Verdict",
    "can_prove_margin",
    "eval_run",
    "fingerprint",
    "is_ahead",
    "mean_interval",
    "sign_test",
    "smallest_provable_gain",
    "smallest_visible_drop",
]
