"""HTML to Markdown. `markdown` runs the steps, and each other module is one of them."""
