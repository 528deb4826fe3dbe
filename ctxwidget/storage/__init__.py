"""Files: reading logs in any format, and saving a meter."""
