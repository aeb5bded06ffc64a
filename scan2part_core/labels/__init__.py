"""From placed shapes to labels: the transfer, the taxonomy and the split."""
