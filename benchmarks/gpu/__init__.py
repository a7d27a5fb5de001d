"""What hiergen does on an NVIDIA GPU. It needs no network, data or trained weights."""
