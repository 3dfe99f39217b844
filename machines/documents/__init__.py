"""Reads YAML 1.2 and JSON files as plain values, with the line that each value is on."""

from .document import MAX_DEPTH, Document, Key, infer_scalar
from .loader import MAX_BYTES, SUFFIXES, load_document, load_documents, parse_documents

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "SUFFIXES",
    "Document",
    "Key",
    "infer_scalar",
    "load_document",
    "load_documents",
    "parse_documents",
]
