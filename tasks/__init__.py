"""Prefect tasks: each reads from the database, calls the library and writes back."""
