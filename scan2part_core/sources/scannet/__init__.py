"""ScanNet v2: real room scans, with their NYU40 labels and instances."""
