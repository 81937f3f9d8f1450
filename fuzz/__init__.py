"""Properties of the guards, with the strategies and oracles that they draw on."""
