"""Reading, finding and changing workspace files, for the tools that do."""
