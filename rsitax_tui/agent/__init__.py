"""The KIRA agent, and the host that runs it or an edited copy as a child process."""
