"""Policy files: `load` reads one, and `promises` lists the limits and what each setting gives up."""
