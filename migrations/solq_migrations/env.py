"""Alembic runs this file, on the connection that `migrate` hands it."""

from alembic import context

from solq.store.db.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
