"""Races hformat against other tools on the same jobs."""
