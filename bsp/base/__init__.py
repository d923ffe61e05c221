"""What every floor may use: whole files, printed numbers, and how this process was started."""
