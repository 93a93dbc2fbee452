"""A name becomes a chat model; the embedded model; embeddings."""
