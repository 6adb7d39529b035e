"""ReasoningBank."""
