"""The tables. A database's version is the number of migrations it has had: only append here."""

# The SQL of these tables is also valid for PostgreSQL, where a shop may keep them.
SHARED = (
    """CREATE TABLE threads (
        id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, stage TEXT NOT NULL, title TEXT NOT NULL,
        model TEXT, endpoint TEXT, system TEXT, audience TEXT NOT NULL,
        interactive INTEGER NOT NULL, summary TEXT NOT NULL, window_start INTEGER NOT NULL,
        length INTEGER NOT NULL, indexed INTEGER NOT NULL DEFAULT 0, pending TEXT,
        created TEXT NOT NULL, updated TEXT NOT NULL)""",
    "CREATE INDEX threads_by_time ON threads (updated)",
    "CREATE INDEX threads_paused ON threads (updated) WHERE pending IS NOT NULL",
    "CREATE INDEX threads_unindexed ON threads (updated) WHERE indexed < length",
    """CREATE TABLE messages (
        thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE, position INTEGER NOT NULL,
        id TEXT NOT NULL, role TEXT NOT NULL, content TEXT NOT NULL, details TEXT NOT NULL,
        PRIMARY KEY (thread, position), UNIQUE (thread, id))""",
    # Amounts are in hundredths of the currency, so that sums are exact.
    """CREATE TABLE orders (
        id TEXT PRIMARY KEY, status TEXT NOT NULL, paid BIGINT NOT NULL, currency TEXT NOT NULL,
        refunded BIGINT NOT NULL DEFAULT 0, CHECK (refunded <= paid))""",
    """CREATE TABLE refunds (
        call TEXT PRIMARY KEY, order_id TEXT NOT NULL REFERENCES orders,
        amount BIGINT NOT NULL CHECK (amount > 0), created TEXT NOT NULL)""",
)

KEYWORD_TABLE = """CREATE VIRTUAL TABLE {} USING fts5 (
    terms, pairs, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'")"""
# How much such a table gathers before it writes. Fewer, larger pieces need less merging.
GATHER_MORE = "INSERT INTO {0} ({0}, rank) VALUES ('hashsize', 32000000)"
SEARCH = (
    "CREATE TABLE documents (source TEXT PRIMARY KEY, stamp TEXT NOT NULL, digest TEXT NOT NULL)",
    """CREATE TABLE facts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, audience TEXT NOT NULL,
        created TEXT NOT NULL)""",
    """CREATE TABLE passages (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, owner TEXT NOT NULL, position INTEGER NOT NULL,
        vector BLOB, label TEXT NOT NULL, text TEXT NOT NULL)""",
    "CREATE INDEX passages_in_order ON passages (kind, owner, position)",
    "CREATE INDEX passages_unembedded ON passages (kind) WHERE vector IS NULL",
    KEYWORD_TABLE.format("keywords"),
    "CREATE TABLE index_state (embedder TEXT, changes INTEGER NOT NULL)",
    "INSERT INTO index_state VALUES (NULL, 0)",
    """CREATE TRIGGER passage_deleted AFTER DELETE ON passages BEGIN
        DELETE FROM keywords WHERE rowid = old.id;
        UPDATE index_state SET changes = changes + 1; END""",
)

SHARED_2 = (
    # The names under which a request waited and was never decided. A row outlives its thread,
    # whose name may be used again, so it holds only a digest.
    "CREATE TABLE dropped_requests (name_digest TEXT PRIMARY KEY)",
    "ALTER TABLE threads ADD COLUMN options TEXT",
    "ALTER TABLE threads ADD COLUMN imported INTEGER NOT NULL DEFAULT 0",
)
SEARCH_2 = (
    "ALTER TABLE facts ADD COLUMN replaced_by INTEGER",
    # Whether a document was added by its own name, not with its folder. Format 1 does not say.
    "ALTER TABLE documents ADD COLUMN named INTEGER",
    # Only an imported file can have dated a thread in the future.
    """UPDATE threads SET imported = 1, updated = strftime('%Y-%m-%dT%H:%M:%f+00:00')
        WHERE updated > date('now', '+2 days')""",
)
SEARCH_3 = (
    GATHER_MORE.format("keywords"),
    "CREATE INDEX passages_embedded ON passages (kind) WHERE vector IS NOT NULL",
    # Another program's conversation, and as JSON the ids of the messages that were taken from it.
    """CREATE TABLE imports (
        origin TEXT PRIMARY KEY, thread TEXT NOT NULL UNIQUE REFERENCES threads ON DELETE CASCADE,
        seen TEXT NOT NULL)""",
    # Earlier formats cut words at the marks of most scripts. Only ASCII has one byte a letter.
    """UPDATE keywords SET terms = with_missing_terms(
        terms, (SELECT text FROM passages WHERE id = keywords.rowid))
        WHERE rowid IN (SELECT id FROM passages WHERE length(text) < length(CAST(text AS BLOB)))""",
    # The keyword tables that may still hold words of deleted passages.
    "CREATE TABLE unscrubbed (keywords TEXT PRIMARY KEY)",
    "INSERT INTO unscrubbed SELECT 'keywords' FROM passages LIMIT 1",
)

SQLITE_MIGRATIONS: list[tuple[str, ...]] = [SHARED + SEARCH, SHARED_2 + SEARCH_2, SEARCH_3]
POSTGRES_MIGRATIONS: list[tuple[str, ...]] = [SHARED, SHARED_2]
