"""Tables. `cells` reads them, `columns` makes documents of the rows, and `records` keeps all."""
