"""Records the `transitions` triggers of an application's ORM rows in the rows' own sessions."""

from .model_class import get_row_ref, reconcile_rows
from .reconciliation import Reconciliation

__all__ = ["Reconciliation", "get_row_ref", "reconcile_rows"]
