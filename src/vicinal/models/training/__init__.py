"""What every fit shares: stopping, selection and devices."""
