"""Recipes made of methods."""
