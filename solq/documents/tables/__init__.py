"""Tables: `cells` reads every row and column, and `columns` makes a document of each row."""
