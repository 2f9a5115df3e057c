"""Postgres: tables, migrations, bulk copy, queries and the private cluster."""
