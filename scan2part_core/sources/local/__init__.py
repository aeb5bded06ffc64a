"""Your own scans, in any format that the scan reader takes. See docs/scans.md."""
