"""The experiments behind papers.py. Each table function yields its rows."""
