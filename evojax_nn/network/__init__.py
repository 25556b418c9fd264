"""The network: its layout, its forward pass, and the fast kernels behind the objective."""
