"""Where flows are found: files, bundles and gateways."""
