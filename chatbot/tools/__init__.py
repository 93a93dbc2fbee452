"""What a model can call: LangChain tools, each described further by `calls.traits`."""
