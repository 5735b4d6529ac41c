"""What the checks have found, and how it is grouped, silenced and summed up."""
