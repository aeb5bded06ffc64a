"""The settings, and the home that holds them."""
