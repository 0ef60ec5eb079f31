"""What the store's scenarios in tests/e2e share."""
