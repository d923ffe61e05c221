"""Answer a query from the leaves up. This needs no ancestors, and holds no record whole in memory.

So it serves deep trees, records that are too large, and queries of one value other than a total.
`homs.query.upward.tables` turns the query into steps, a bit for each, and paths run backwards through them.

The state (`stacks.state`) is two stacks and a spool:

- A *label* for each open node: the steps that it may take, and what its text has shown so far.
- The *entries* of the closed children of each. An entry stands for all the *candidates*, nodes that end a path,
  that need the same steps of their ancestors. Its *cell* is their count, their sum, the first of them, or the like.
  Siblings' entries are a forest's value, and those with the same *key*, a mask of steps and a tag, merge into one.
- *Pages* of scratch files (`spool.pages`), for strings and rows that may or may not be wanted.

The query itself is the records of `stacks.program`: steps, paths, conditions, positions, columns, checks.
A later chunk cannot see its ancestors, so it assumes that they took every step, and the climb drops what they did not.

One node goes from event to answer like this:

1. `reading.xml_events` or `json_events` looks up its name, and `stacks.nodes.open_node` pushes its label.
2. Its text streams through `reading.text_tests`, which leaves the verdicts in the label.
3. At its close, `stacks.conditions` finds the steps that it takes, given its children's entries.
   If one ends a path, `stacks.candidates` gives the node an entry.
4. `stacks.nodes.close_node` moves each entry a step up or drops it, and `stacks.entries` merges those left
   with its earlier siblings'. The same happens at each ancestor.
5. What is on the stacks at the chunk's end is its hill (`growing_hill`). Where hills meet, `stacks.climb`
   closes the nodes that span chunks, in the same way.
6. An entry that rises above the document is selected. `evaluation` reads the one value from its cell,
   or accepts its rows, which `extraction` then reads back from the spool.
"""
