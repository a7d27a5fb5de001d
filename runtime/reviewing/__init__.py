"""Choose the rows that a person should look at, and make the page that shows them."""
