"""The protocols that join methods to networks, and the one loop that runs them."""
