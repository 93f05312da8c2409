"""The rules and lists in force: their versions in the journal, and the ways to change them."""
