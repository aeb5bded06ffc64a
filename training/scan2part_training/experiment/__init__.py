"""What all experiments share: settings, run records, stored scores, suites and result tables."""
