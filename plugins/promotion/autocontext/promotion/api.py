from autocontext.promotion.paired import Comparison, PairedTest, Verdict, smallest_provable_gain
from autocontext.promotion.race import HIGH_BAR, LOW_BAR, USUAL_BAR, Race
from autocontext.promotion.registry import PRODUCTION, Candidate, Evaluation, Provenance, Registry, Trial
from autocontext.promotion.regression import Sample, smallest_visible_drop
from autocontext.promotion.sealed import Claim, SealedRows

__all__ = [
    "HIGH_BAR",
    "LOW_BAR",
    "PRODUCTION",
    "USUAL_BAR",
    "Candidate",
    "Claim",
    "Comparison",
    "Evaluation",
    "PairedTest",
    "Provenance",
    "Race",
    "Registry",
    "Sample",
    "SealedRows",
    "Trial",
    "Verdict",
    "smallest_provable_gain",
    "smallest_visible_drop",
]
