"""A terminal chatbot on LangGraph that grows stage by stage. Start reading in `stages/`."""
