"""Alembic's entry point. `carwash.db.schema` supplies a connection whose search path is one market's schema."""

from alembic import context

given = context.config.attributes
context.configure(connection=given["connection"], version_table=given["version_table"])
with context.begin_transaction():
    context.run_migrations()
