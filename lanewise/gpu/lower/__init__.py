"""Makes the device kernels, and the host's steps that launch them."""
