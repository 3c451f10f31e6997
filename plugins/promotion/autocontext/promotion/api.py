from autocontext.promotion.paired import Comparison, PairedTest, Verdict, smallest_provable_gain
from autocontext.promotion.race import Race
from autocontext.promotion.registry import PRODUCTION, Candidate, Evaluation, Provenance, Registry, Trial
from autocontext.promotion.regression import Sample, smallest_visible_drop
from autocontext.promotion.sealed import Claim, SealedRows

__all__ = [
    "PRODUCTION",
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
