"""A name becomes a LangChain chat model (`chat_model.py`); the embedded model; embeddings."""
