"""Answer a query record by record, from the top down. This is the path of every chunk that knows its ancestors.

One record goes from bytes to a row like this:

1. `homs.query.plan` and `automaton` turn the query into a table of moves: from a node's state and its child's
   name to the child's state. A state says whether the node is *kept*, and which of its text is needed.
2. `ancestors` guesses the nodes that are open where the chunk starts, which gives the first states.
3. `xml` or `json` scans the bytes, makes one move for each node that could matter, and appends the kept ones
   to a `table`. A kept node inside no other is a *record*. It belongs to the chunk in which it starts.
4. Once the table holds enough whole records, `walk` hands it to a `batch`, which evaluates the query for all its
   nodes at once. `paths` takes the steps, each as `ranges` of candidates; `expressions` applies the `functions`,
   which work on vectors of numbers, `texts` and `json_values`.
5. `single_value` adds the batch to its totals, or `rows` writes it. Nothing else outlives the table.

So the state is a stack of moves, the table, and the open kept nodes, which are a chain within it.
A record that is too large, or a tree that is too deep, makes the job begin again: on `bsp.query.upward` if that can
run the query, and else here, with far higher limits.
"""
