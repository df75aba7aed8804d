"""What a run writes: monitors, fields, plots and checkpoints."""
