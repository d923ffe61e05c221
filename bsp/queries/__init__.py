"""XPath and JSONPath: from the text (`language`), through a plan, to the `engine` that runs it."""
