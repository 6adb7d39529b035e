"""Where commands run: Docker, bubblewrap, the host and Ray behind one protocol, and the jail."""
