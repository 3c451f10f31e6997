from autocontext.datasets.columns import Columns, choose_columns
from autocontext.datasets.names import NEVER_QUOTE, USER_SESSION
from autocontext.datasets.reading import Dataset, Source, read_table, sheets_of
from autocontext.datasets.splitting import Split, split
from autocontext.datasets.table import Table

__all__ = [
    "NEVER_QUOTE",
    "USER_SESSION",
    "Columns",
    "Dataset",
    "Source",
    "Split",
    "Table",
    "choose_columns",
    "read_table",
    "sheets_of",
    "split",
]
