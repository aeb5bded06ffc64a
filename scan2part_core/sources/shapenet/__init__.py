"""ShapeNetCore v2: the models that Scan2CAD places."""
