"""Case files as pytest tests."""
