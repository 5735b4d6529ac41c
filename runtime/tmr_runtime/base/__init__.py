"""What every other folder needs: ids, errors, sites, and the machine's configuration."""
