"""File formats: offload bundles, host objects and code objects."""
