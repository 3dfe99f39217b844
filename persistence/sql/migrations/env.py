"""Alembic runs this, on the connection and inside the transaction that `schema.py` hands it."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="phaseline_version"
)
context.run_migrations()
