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
from autocontext.promotion.registry import PRODUCTION, Candidate, Evaluation, Provenance, Registry, Trial
from autocontext.promotion.regression import Sample, smallest_visible_drop
from autocontext.promotion.repeats import RepeatTest, mean_interval
from autocontext.promotion.sealed import Claim, SealedRows

__all__ = [
    "ALPHA",
    "HIGH_BAR",
    "LOW_BAR",
    "PRODUCTION",
    "SAVING_BAR",
    "STEADY_BAR",
    "USUAL_BAR",
    "Bar",
    "Candidate",
    "Claim",
    "Comparison",
    "Evaluation",
    "PairedTest",
    "Provenance",
    "Race",
    "Registry",
    "RepeatTest",
    "Sample",
    "SealedRows",
    "Trial",
    "Verdict",
    "can_prove_margin",
    "mean_interval",
    "sign_test",
    "smallest_provable_gain",
    "smallest_visible_drop",
]
