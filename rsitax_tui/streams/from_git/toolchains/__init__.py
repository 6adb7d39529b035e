"""How each kind of project is installed and tested."""
