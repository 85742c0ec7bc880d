"""Splits, metrics and calibration."""
