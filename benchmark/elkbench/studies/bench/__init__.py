"""The product's speed beside plain implementations: one file a job."""
