"""The triage steps, one per module. `registry.TRIAGE_STEPS` lists them in execution order."""
