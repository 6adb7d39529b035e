"""One reader for each agent. A reader fills a `Log`, and knows nothing of prices or of other files."""
