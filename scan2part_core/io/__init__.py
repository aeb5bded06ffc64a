"""File formats, archives and HTTP: bytes in, arrays out."""
