"""Each kind of server's protocol. `base.py` is their interface, and `discovery.py` lists them."""
