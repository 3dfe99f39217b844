"""The SQL back end, for SQLite and PostgreSQL. Importing it imports SQLModel, which is slow."""

from .factory import open_backend

__all__ = ["open_backend"]
