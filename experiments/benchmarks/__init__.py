"""The measurements behind speed.py. Each public function yields the rows of one table."""
