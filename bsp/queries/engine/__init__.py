"""Answer a query from the top down, in chunks that know their ancestors.

One record goes from bytes to a row like this:

1. `language.plan` and `automaton` turn the query into a table of moves: from a node's state and its child's
   name to the child's state. A state says whether the node is *kept*, and which of its text is needed.
2. `ancestors` guesses the nodes that are open where the chunk starts, which gives the first states.
3. `xml` or `json` scans the bytes, makes one move for each node that could matter, and appends the kept ones
   to a `table`. A kept node inside no other is a *record*. It belongs to the chunk in which it starts.
4. Once the table holds enough whole records, `walk` hands it to a `batch`, which evaluates the query for all its
   nodes at once. `paths` takes the steps, each as `ranges` of candidates; `expressions` applies the `functions`,
   which work on vectors of numbers, `texts` and `json_values`.
5. `single_value` adds the batch to its totals, or `rows` writes it. Nothing else outlives the table.

A record that outgrows the table is condensed to its `spine`. If it fills the input, each chunk condenses its own part,
and the root joins those into one table for step 4.
"""
