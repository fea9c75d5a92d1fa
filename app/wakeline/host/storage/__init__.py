"""What is stored beside the ledgers, and managing stored sessions."""
