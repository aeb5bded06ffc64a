"""S3DIS v1.2: labelled point clouds of offices."""
