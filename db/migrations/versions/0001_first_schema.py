"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("encoding", sa.Text(), nullable=True),
        sa.Column("dated", sa.DateTime(timezone=True), nullable=True),
        sa.Column("arrived_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("released", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("position", sa.Integer(), nullable=True),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("header", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("survey", postgresql.JSON(), nullable=True),
        sa.Column("fields", postgresql.JSON(), nullable=True),
        sa.Column("last_line", sa.BigInteger(), nullable=False),
        sa.Column("rows_read", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("listings_new", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("listings_updated", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("duplicates", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("rejected", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_batches_sha256"), "batches", ["sha256"], unique=False)
    op.create_table(
        "clean",
        sa.Column("listing_id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("vehicle_id", sa.Text(collation="C"), nullable=False),
        sa.Column("first_seen", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_seen", sa.DateTime(timezone=True), nullable=False),
        sa.Column("imputed_columns", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("vin", sa.Text(), nullable=True),
        sa.Column("make", sa.Text(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("trim", sa.Text(), nullable=True),
        sa.Column("year", sa.Integer(), nullable=True),
        sa.Column("odometer", sa.Double(), nullable=True),
        sa.Column("price", sa.Double(), nullable=True),
        sa.Column("listed_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("listing_id", "source"),
    )
    op.create_table(
        "drift",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("column_name", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("aspect", sa.Text(), nullable=True),
        sa.Column("effect", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "column_name"),
    )
    op.create_table(
        "files",
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("token", sa.Uuid(as_uuid=False), nullable=False),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("path", "source"),
    )
    op.create_table(
        "listings",
        sa.Column("listing_id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("given_id", sa.Text(collation="C"), nullable=False),
        sa.Column("row_hash", sa.BigInteger(), nullable=False),
        sa.Column("last_seen", sa.DateTime(timezone=True), nullable=False),
        sa.Column("cleaned_with", sa.Integer(), nullable=False),
        sa.Column("key", sa.BigInteger(), sa.Computed("hashtextextended(given_id, 0)", persisted=True), nullable=True),
    )
    op.create_index(op.f("ix_listings_key"), "listings", ["key"], unique=False)
    op.create_table(
        "market",
        sa.Column("id", sa.Uuid(as_uuid=False), server_default=sa.text("gen_random_uuid()"), nullable=False),
        sa.Column("columns", postgresql.JSON(), server_default="[]", nullable=False),
        sa.Column("listings", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pinned", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("refit_owed", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("needs", sa.Text(), nullable=True),
        sa.Column("unjudged_keys", postgresql.ARRAY(sa.BigInteger()), server_default="{}", nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "model_parts",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("live_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("seconds_live", sa.Double(), nullable=True),
        sa.Column("through", sa.Integer(), nullable=False),
        sa.Column("tainted", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("promoted", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("scores", postgresql.JSON(), nullable=True),
        sa.Column("bundle", postgresql.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "price_history",
        sa.Column("listing_id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("observed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("price", sa.Double(), nullable=False),
        sa.Column("batch_id", sa.Integer(), nullable=False),
    )
    op.create_index("ix_price_history_listing_id", "price_history", ["listing_id"], unique=False)
    op.create_table(
        "raw",
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("line", sa.BigInteger(), nullable=False),
        sa.Column("cells", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("batch_id", "line"),
    )
    op.create_table(
        "rejects",
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("line", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("in_raw", sa.Boolean(), nullable=False),
    )
    op.create_index(op.f("ix_rejects_batch_id"), "rejects", ["batch_id"], unique=False)
    op.create_table(
        "repairs",
        sa.Column("listing_id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("column_name", sa.Text(), nullable=False),
        sa.Column("raw_value", sa.Text(), nullable=True),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Integer(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
    )
    op.create_index("ix_repairs_listing_id", "repairs", ["listing_id"], unique=False)
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("token", sa.Uuid(as_uuid=False), server_default=sa.text("gen_random_uuid()"), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("settings", postgresql.JSON(), nullable=False),
        sa.Column("batches", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("reread", sa.Boolean(), nullable=False),
        sa.Column("refit", sa.Boolean(), nullable=False),
        sa.Column("rebuild", sa.Boolean(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("bundle", postgresql.JSON(), nullable=True),
        sa.Column("summary", postgresql.JSON(), nullable=True),
        sa.Column("dirt", postgresql.JSON(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sightings",
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("line", sa.BigInteger(), nullable=False),
        sa.Column("given_id", sa.Text(collation="C"), nullable=False),
        sa.Column("has_id", sa.Boolean(), nullable=False),
        sa.Column("observed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("row_hash", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), sa.Computed("hashtextextended(given_id, 0)", persisted=True), nullable=True),
    )
    op.create_index(op.f("ix_sightings_batch_id"), "sightings", ["batch_id"], unique=False)
    op.create_index(op.f("ix_sightings_key"), "sightings", ["key"], unique=False)
    op.create_table(
        "steps",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.Column("token", sa.Uuid(as_uuid=False), nullable=False),
        sa.Column("result", postgresql.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", "name", "part"),
    )
    op.create_table(
        "valuations",
        sa.Column("listing_id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(collation="C"), nullable=False),
        sa.Column("estimate", sa.Double(), nullable=False),
        sa.Column("low", sa.Double(), nullable=False),
        sa.Column("high", sa.Double(), nullable=False),
        sa.Column("deal", sa.Text(), nullable=True),
        sa.Column("model_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("listing_id", "source"),
    )
    op.create_table(
        "work",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("keys", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "purpose", "part"),
    )
    op.execute("INSERT INTO market DEFAULT VALUES")
    # Models and lists of keys do not compress, and trying takes time.
    op.execute("ALTER TABLE model_parts ALTER content SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE work ALTER keys SET STORAGE EXTERNAL")
