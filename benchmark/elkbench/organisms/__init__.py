"""MLPs that have memorised secret bit strings: their definition, training, files and metering."""
