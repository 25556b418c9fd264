"""Constructive learning (Yoon): add patterns in turn, and a node only when stuck."""
