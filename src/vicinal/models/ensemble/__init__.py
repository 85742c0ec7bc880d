"""Cross-fitting, calibration and blending."""
