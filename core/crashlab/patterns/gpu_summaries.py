"""`EnvironmentRule` summaries that the shared and the frameworks' message tables both use."""

NO_DEVICE_SUMMARY = "The case requires a device that is not available here: {error}."
NO_GPU_CODE_SUMMARY = "This build has no code for the GPU here: {error}."
