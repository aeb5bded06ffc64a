"""The largest input that is accepted. Each limit is far above real data; past it, a file is refused unread."""

FILE_BYTES = 2 << 30
PLY_HEADER_BYTES = 64 << 10
TRIANGLES = 20_000_000  # in a scan, in a shape, and in all the shapes of one scan
POINTS = 60_000_000  # in a scan
TREE_DEPTH = 32
EXTENT_M = 200.0  # of a scan or its furniture, along any axis
COORDINATE_M = 5_000.0  # from the origin
AREA_M2 = 5_000.0  # of a scan, and of its furniture
TILE_VISITS = 50_000_000  # pairs of a triangle and a 16-voxel tile that its box touches
ZIP_DIRECTORY_BYTES = 4 << 30
ZIP_VOLUMES = 999
ZIP_MEMBERS = 2_000_000  # of those that a build needs
FRAME_BYTES = 256 << 20  # of one image in a .sens file; the file itself is streamed, and has no limit
FRAME_SIDE = 8192  # pixels
