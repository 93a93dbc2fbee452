"""The course: one whole lesson a file, in the order gcd, basic, history, search, rag, memory."""
