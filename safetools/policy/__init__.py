"""Policy files: `load` reads one, `sections` has a class for each section, and `explain` describes it."""
