"""One driver for each real client, behind the interface in client.py."""
