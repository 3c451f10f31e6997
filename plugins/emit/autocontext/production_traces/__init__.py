"""Builds traces of model calls and writes them to files. It opens no connection."""

from autocontext.production_traces.building import build_trace, canonical_json, timestamp
from autocontext.production_traces.identity import (
    hash_session_id,
    hash_user_id,
    initialize_install_salt,
    install_salt,
    load_install_salt,
    rotate_install_salt,
)
from autocontext.production_traces.places import home, prepared_home
from autocontext.production_traces.schema import Trace, ValidationError, validate_trace
from autocontext.production_traces.writing import FileSink, TraceBatch, TraceSink, incoming_folder, write_jsonl

__all__ = [
    "FileSink",
    "Trace",
    "TraceBatch",
    "TraceSink",
    "ValidationError",
    "build_trace",
    "canonical_json",
    "hash_session_id",
    "hash_user_id",
    "home",
    "incoming_folder",
    "initialize_install_salt",
    "install_salt",
    "load_install_salt",
    "prepared_home",
    "rotate_install_salt",
    "timestamp",
    "validate_trace",
    "write_jsonl",
]
