from autocontext.compaction.components import CAPS, Compactor
from autocontext.compaction.fidelity import Fidelity, check_fidelity
from autocontext.compaction.ledger import Ledger
from autocontext.compaction.selection import compress, select
from autocontext.compaction.units import deduplicate
from autocontext.compaction.window import ContextWindow, compact_conversation

__all__ = [
    "CAPS",
    "Compactor",
    "ContextWindow",
    "Fidelity",
    "Ledger",
    "check_fidelity",
    "compact_conversation",
    "compress",
    "deduplicate",
    "select",
]
