"""The process that hosts runs, and takes commands for them."""
