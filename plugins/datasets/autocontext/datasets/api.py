from autocontext.datasets.columns import Columns, choose_columns
from autocontext.datasets.names import NEVER_QUOTE, USER_SESSION
from autocontext.datasets.reading import Dataset, Source, read_table
from autocontext.datasets.splitting import Split, split
from autocontext.datasets.table import SeveralSheetsError, Table

__all__ = [
    "NEVER_QUOTE",
    "USER_SESSION",
    "Columns",
    "Dataset",
    "SeveralSheetsError",
    "Source",
    "Split",
    "Table",
    "choose_columns",
    "read_table",
    "split",
]
