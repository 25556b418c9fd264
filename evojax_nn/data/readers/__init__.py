"""Table files in, data frames out. `files` reads the cells, and `roles` makes inputs and targets of them."""
