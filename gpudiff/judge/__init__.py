"""Verdicts: what a device returned, against the oracle and the guards."""
