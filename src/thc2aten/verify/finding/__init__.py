"""Which project, scripts and extensions a run is about."""
