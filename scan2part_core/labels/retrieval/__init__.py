"""Finding a library shape, and its pose, for an object that a scan marks by an instance or a box."""
