"""Scan2CAD: which ShapeNet model stands where in each ScanNet scan."""
