"""The argument guard: `check` validates what a model sent, after `repair` has mended known slips."""
