"""Generated documents read back as their model says, and damaged ones end in text or an error."""
