"""The database: threads, documents, facts, orders, and the one search index."""
