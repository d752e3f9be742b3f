"""Writers of history in each agent's own format, from one neutral description."""
