"""The archive's tables. Change them only together with a new file in `migrations/versions/`.

Times are in milliseconds on Redis's clock. Fleets with different namespaces can share one database.
"""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

schema = MetaData()

#: SQLite numbers rows by itself only in a column of the type INTEGER.
Number = BigInteger().with_variant(Integer, "sqlite")
#: Sorted by its bytes, whatever the database's language is.
Id = Text().with_variant(Text(collation="C"), "postgresql")


def _of_a_run(*, primary_key: bool = True) -> Column[int]:
    to_its_run = ForeignKey("jazz_runs.number", ondelete="CASCADE")
    return Column("run", Number, to_its_run, primary_key=primary_key, nullable=False, index=not primary_key)


#: Its one row tells this archive from any other.
identity = Table("jazz_identity", schema, Column("id", Text, primary_key=True))

runs = Table(
    "jazz_runs",
    schema,
    Column("number", Number, primary_key=True),
    Column("namespace", Id, nullable=False),
    Column("id", Id, nullable=False),
    Column("root_id", Id, nullable=False),
    Column("status", Text),  # Only a root has these four, by which lists are filtered.
    Column("agent", Text),
    Column("principal", Text),
    Column("conversation", Text),
    Column("turn", Integer),  # its place in that conversation
    Column("created_at", BigInteger, nullable=False),
    Column("kept_since", BigInteger),  # of a root that expires by itself: it is in no conversation, nor back in Redis
    Column("position", Integer, nullable=False),
    Column("fields", JSON, nullable=False),  # its hash
    Column("lists", JSON, nullable=False),  # its children, its unread inbox, and the judge's tally
    Column("snapshot", LargeBinary),
    Column("search_text", Text),  # of a root. Each database has its own kind of index on it.
    Column("tenant", Text),  # of a root
    Index("jazz_runs_by_tenant", "namespace", "tenant", "id"),
    Index("jazz_runs_by_id", "namespace", "id", unique=True),
    Index("jazz_runs_by_root", "namespace", "root_id"),
    Index("jazz_runs_by_status", "namespace", "status", "id"),
    Index("jazz_runs_by_agent", "namespace", "agent", "id"),
    Index("jazz_runs_by_principal", "namespace", "principal", "id"),
    Index("jazz_runs_by_turn", "namespace", "conversation", "turn"),
    Index("jazz_runs_by_age", "namespace", "kept_since"),
)
pages = Table(
    "jazz_pages",
    schema,
    _of_a_run(),
    Column("last", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
bodies = Table(
    "jazz_bodies",
    schema,
    _of_a_run(),
    Column("call", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
labels = Table(
    "jazz_labels",
    schema,
    _of_a_run(),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index("jazz_labels_by_value", "name", "value"),
)
#: Idempotency keys and approvals, by their whole names in Redis.
owned_keys = Table(
    "jazz_keys",
    schema,
    Column("name", Text, primary_key=True),
    _of_a_run(primary_key=False),
    Column("fields", JSON, nullable=False),
)
shared_texts = Table(
    "jazz_shared", schema, Column("digest", Text, primary_key=True), Column("text", Text, nullable=False)
)
shared_uses = Table(
    "jazz_shared_uses",
    schema,
    _of_a_run(),
    Column("digest", Text, ForeignKey("jazz_shared.digest"), primary_key=True, index=True),
)
conversations = Table(
    "jazz_conversations",
    schema,
    Column("namespace", Id, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("updated_at", BigInteger, nullable=False),
    Column("bounded_by", Text),
    Column("snapshot", LargeBinary),
    Column("tenant", Text),
    Index("jazz_conversations_by_age", "namespace", "updated_at"),
    Index("jazz_conversations_by_tenant", "namespace", "tenant", "updated_at"),
)
grants = Table(
    "jazz_grants",
    schema,
    Column("namespace", Id, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("digest", Text, primary_key=True),  # of `field`, which may be too long for an index
    Column("field", Text, nullable=False),  # a principal and a key, as in Redis
    Column("granted_by", Text, nullable=False),
)
